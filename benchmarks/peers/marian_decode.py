"""Marian's int8 decoder at the shape of Firefox's small models, with random weights and a fixed number of steps.

The decoder has 2 SSRU layers and a lexical shortlist. Its matmuls use FBGEMM, which on AVX2 is at least as fast as
intgemm, the library that Firefox uses.
"""

import atexit
import tempfile
import time
from pathlib import Path

import numpy as np
import pymarian
import yaml
from serve import serve_jobs

WIDTH, FFN_WIDTH, ENCODER_LAYER_COUNT, DECODER_LAYER_COUNT = 256, 1536, 6, 2
SHORTLIST_SIZES = 50, 50  # the most frequent pieces, and the candidates of each source piece
END_BIAS = -1e4
MODEL_CONFIG = {
    "type": "transformer",
    "dim-emb": WIDTH,
    "enc-depth": ENCODER_LAYER_COUNT,
    "dec-depth": DECODER_LAYER_COUNT,
    "tied-embeddings-all": True,
    "transformer-decoder-autoreg": "rnn",
    "dec-cell": "ssru",
    "transformer-dim-ffn": FFN_WIDTH,
    "transformer-ffn-activation": "relu",
}


def create_weights(vocabulary_size: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    weights = {
        "Wemb": rng.normal(0, WIDTH**-0.5, (vocabulary_size, WIDTH)),
        "decoder_ff_logit_out_b": END_BIAS * (np.arange(vocabulary_size) == 0)[np.newaxis],
    }

    def add_linear(prefix: str, name: str, input_size: int = WIDTH, output_size: int = WIDTH) -> None:
        weights[f"{prefix}_W{name}"] = rng.normal(0, input_size**-0.5, (input_size, output_size))
        if name:
            weights[f"{prefix}_b{name}"] = np.zeros((1, output_size))

    def add_layer_norm(prefix: str) -> None:
        weights.update({f"{prefix}_ln_scale": np.ones((1, WIDTH)), f"{prefix}_ln_bias": np.zeros((1, WIDTH))})

    for stack, layer_count in ("encoder", ENCODER_LAYER_COUNT), ("decoder", DECODER_LAYER_COUNT):
        for layer in (f"{stack}_l{index + 1}" for index in range(layer_count)):
            attention = f"{layer}_{'self' if stack == 'encoder' else 'context'}"
            for name in "qkvo":
                add_linear(attention, name)
            add_layer_norm(f"{attention}_Wo")
            add_linear(f"{layer}_ffn", "1", output_size=FFN_WIDTH)
            add_linear(f"{layer}_ffn", "2", input_size=FFN_WIDTH)
            add_layer_norm(f"{layer}_ffn_ffn")
            if stack == "decoder":
                add_linear(f"{layer}_rnn", "")
                add_linear(f"{layer}_rnn", "f")
                add_layer_norm(f"{layer}_rnn_ffn")
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_model(path: Path, vocabulary_size: int) -> None:
    config = yaml.safe_dump(MODEL_CONFIG | {"dim-vocabs": [vocabulary_size] * 2}).encode() + b"\0"
    np.savez(path, **create_weights(vocabulary_size), **{"special:model.yml": np.frombuffer(config, np.int8)})


def write_lexicon(path: Path, pieces: list[str]) -> None:
    """Draw each piece's candidates by Zipf's law, so that those of a sentence overlap as real ones do."""
    rng, frequencies = np.random.default_rng(0), 1 / np.arange(1, len(pieces) + 1)
    with path.open("w") as file:
        for source in pieces:
            targets = rng.choice(len(pieces), SHORTLIST_SIZES[1], replace=False, p=frequencies / frequencies.sum())
            file.writelines(f"{pieces[target]} {source} 0.01\n" for target in targets)


def create_timer(vocabulary_size: int, beam_size: int):
    directory = tempfile.TemporaryDirectory(delete=False)
    atexit.register(directory.cleanup)
    model_path, vocabulary_path, lexicon_path = (Path(directory.name, name) for name in ("m.npz", "v.yml", "lexicon"))
    pieces = [f"p{index}" for index in range(vocabulary_size - 2)]
    write_model(model_path, vocabulary_size)
    write_lexicon(lexicon_path, pieces)
    vocabulary_path.write_text("".join(f"{piece}: {index}\n" for index, piece in enumerate(["</s>", "<unk>", *pieces])))
    translators = {}

    def time_job(batches: list[tuple[list[int], int]], worker_count: int, thread_count: int) -> float:
        """Marian has one thread for each batch, so `thread_count` has no effect."""
        batch_size = len(batches[0][0])
        if (batch_size, worker_count) not in translators:
            translators[batch_size, worker_count] = pymarian.Translator(
                f"--models {model_path} --vocabs {vocabulary_path} {vocabulary_path} --beam-size {beam_size} "
                f"--shortlist {lexicon_path} {SHORTLIST_SIZES[0]} {SHORTLIST_SIZES[1]} --cpu-threads {worker_count} "
                f"--mini-batch {batch_size} --maxi-batch 1 --workspace 128 --optimize --gemm-type packed8 --quiet "
                "--quiet-translation" + " --skip-cost" * (beam_size == 1)
            )
        translator, rng = translators[batch_size, worker_count], np.random.default_rng(0)
        # The step count is a multiple of the batch's longest source, so one factor gives about the right total.
        expected_count = sum(len(lengths) * step_count for lengths, step_count in batches)
        widths = np.array([max(lengths) for lengths, _ in batches for _ in lengths])
        factors = np.arange(0.2, 4, 0.002)
        factor = factors[np.ceil(np.outer(factors, widths)).sum(axis=1) <= expected_count].max()
        lines = [" ".join(rng.choice(pieces, length - 1)) for lengths, _ in batches for length in lengths]
        start_time = time.perf_counter()
        outputs = translator.translate(lines, **{"max-length-factor": float(factor)})
        seconds = time.perf_counter() - start_time
        actual_count = sum(len(output.split()) for output in outputs)
        assert abs(actual_count / expected_count - 1) < 0.03, (actual_count, expected_count)
        return seconds

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
