"""CTranslate2 decoding of the trained `google-t5/t5-small` in int8, from English text to German text."""

import tempfile
import time
from pathlib import Path

import ctranslate2
import sentencepiece
from ctranslate2_decode import load_translator
from huggingface_hub import hf_hub_download
from serve import serve_jobs

MODEL_NAME, PREFIX = "google-t5/t5-small", "translate English to German: "


def create_timer(beam_size: int, translations_path: str):
    """Each job writes its translations to `translations_path`."""
    directory = tempfile.TemporaryDirectory()
    ctranslate2.converters.TransformersConverter(MODEL_NAME).convert(directory.name, quantization="int8", force=True)
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=hf_hub_download(MODEL_NAME, "spiece.model"))

    def time_job(sentences: list[str], batch_size: int, worker_count: int, thread_count: int) -> float:
        translator = load_translator(directory.name, worker_count, thread_count)
        start_time = time.perf_counter()
        sources = tokenizer.encode([PREFIX + sentence for sentence in sentences], out_type=str, add_eos=True)
        results = translator.translate_batch(sources, beam_size=beam_size, max_batch_size=batch_size)
        translations = tokenizer.decode([result.hypotheses[0] for result in results])
        seconds = time.perf_counter() - start_time
        Path(translations_path).write_text("".join(f"{line}\n" for line in translations), encoding="utf-8")
        return seconds

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
