"""CTranslate2 decoding of an int8 Transformer with random weights, for a fixed number of steps."""

import tempfile
import time
from functools import cache

import ctranslate2
import numpy as np
from serve import serve_jobs


def write_model(
    directory: str, width: int, ffn_width: int, layer_counts: list[int], head_count: int, vocabulary_size: int
) -> None:
    rng = np.random.default_rng(0)

    def sample_matrix(output_size: int, input_size: int) -> np.ndarray:
        return rng.normal(0, input_size**-0.5, (output_size, input_size)).astype(np.float32)

    def init_linear(spec, output_size: int, input_size: int = width) -> None:
        spec.weight, spec.bias = sample_matrix(output_size, input_size), np.zeros(output_size, np.float32)

    def init_layer_norm(spec) -> None:
        spec.gamma, spec.beta = np.ones(width, np.float32), np.zeros(width, np.float32)

    def init_attention(spec, width_multiples: tuple[int, ...]) -> None:
        init_layer_norm(spec.layer_norm)
        for projection, multiple in zip(spec.linear, width_multiples, strict=True):
            init_linear(projection, multiple * width)

    model = ctranslate2.specs.TransformerSpec.from_config(tuple(layer_counts), head_count)
    for stack in model.encoder, model.decoder:
        init_layer_norm(stack.layer_norm)
        for layer in stack.layer:
            init_attention(layer.self_attention, (3, 1))
            if stack is model.decoder:
                init_attention(layer.attention, (1, 2, 1))
            init_layer_norm(layer.ffn.layer_norm)
            init_linear(layer.ffn.linear_0, ffn_width)
            init_linear(layer.ffn.linear_1, width, ffn_width)
    model.encoder.embeddings[0].weight = model.decoder.embeddings.weight = sample_matrix(vocabulary_size, width)
    init_linear(model.decoder.projection, vocabulary_size)
    vocabulary = ["<unk>", "<s>", "</s>", *map(str, range(vocabulary_size - 3))]
    model.register_source_vocabulary(vocabulary)
    model.register_target_vocabulary(vocabulary)
    model.validate()
    model.optimize(quantization="int8")
    model.save(directory)


@cache
def load_translator(path: str, worker_count: int, thread_count: int) -> ctranslate2.Translator:
    return ctranslate2.Translator(path, compute_type="int8", inter_threads=worker_count, intra_threads=thread_count)


def create_timer(beam_size: int, **shape):
    directory = tempfile.TemporaryDirectory()
    write_model(directory.name, **shape)

    def time_job(batches: list[tuple[list[int], int]], worker_count: int, thread_count: int) -> float:
        """Each item of `batches` holds the source lengths and the number of decoding steps."""
        translator = load_translator(directory.name, worker_count, thread_count)
        requests = [
            ([[str(index) for index in range(length)] for length in lengths], step_count)
            for lengths, step_count in batches
        ]
        start_time = time.perf_counter()
        results = [
            translator.translate_batch(
                sources,
                beam_size=beam_size,
                min_decoding_length=step_count,
                max_decoding_length=step_count,
                asynchronous=worker_count > 1,
            )
            for sources, step_count in requests
        ]
        if worker_count > 1:
            results = [[future.result() for future in batch] for batch in results]
        seconds = time.perf_counter() - start_time
        assert all(
            len(batch[0].hypotheses[0]) == step_count for batch, (_, step_count) in zip(results, requests, strict=True)
        )
        return seconds

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
