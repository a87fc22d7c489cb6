"""OpenNMT-py decoding with the LSTM from `opennmt_train.py`. Loading and tokenization are not timed."""

import os
import time
from functools import cache

import sentencepiece
import torch
from onmt.inference_engine import InferenceEnginePY
from onmt.opts import translate_opts
from onmt.utils.parse import ArgumentParser
from serve import serve_jobs


def create_timer(checkpoint: str, beam_size: int):
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    tokenizer = sentencepiece.SentencePieceProcessor(os.path.join(os.path.dirname(checkpoint), "pieces.model"))

    @cache
    def load_engine(batch_size: int, precision: str) -> InferenceEnginePY:
        parser = ArgumentParser()
        translate_opts(parser)
        flags = f"-src none -beam_size {beam_size} -length_penalty avg -batch_size {batch_size} -precision {precision}"
        options = parser.parse_args(["-model", checkpoint, "-output", os.devnull, *flags.split()])
        ArgumentParser.validate_translate_opts(options)
        ArgumentParser._get_all_transform_translate(options)
        ArgumentParser._validate_transforms_opts(options)
        return InferenceEnginePY(options)

    def time_job(sentences: list[str], batch_size: int, thread_count: int, precision: str) -> float:
        torch.set_num_threads(thread_count)
        lines = [" ".join(pieces) for pieces in tokenizer.encode(sentences, out_type=str)]
        engine = load_engine(batch_size, precision)
        start_time = time.perf_counter()
        _, translations = engine.infer_list(lines)
        seconds = time.perf_counter() - start_time
        assert len(translations) == len(lines)
        return seconds

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
