"""Compare the decoding speed of a .tflite file with peer systems, on the same cores, beam size and sentences.

gnmt is timed from text to text through `Translator`, with its defaults. Each peer receives ids or pieces, and uses the
fastest configuration of a sweep over thread counts and batch sizes. A peer with random weights decodes one step for
each piece of gnmt's output, in a vocabulary of the size that such a peer has, which is learned from --peer-corpus.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from baseline_process import BaselineProcess
from measurement import compute_milliseconds_per_item, format_time_ratio, run_interleaved, time_calls

from gnmt_tf import Translator, Vocabulary, read_pairs
from gnmt_tf.config import Settings
from gnmt_tf.data.lines import read_lines
from gnmt_tf.inference.backends.base import Hypothesis
from gnmt_tf.limits import compute_max_output_length
from gnmt_tf.metrics import make_bleu_scorer
from gnmt_tf.training.warm_start import WarmStart

CORE_COUNT = os.cpu_count() or 1
SWEEP_ROUND_COUNT = 3
PEER_SCRIPTS = {
    "ctranslate2-firefox": "ctranslate2_decode.py",
    **{name: f"{name}_decode.py" for name in ("ctranslate2", "marian", "t5", "torch", "opennmt")},
}
TRANSFORMER_TINY = {"width": 128, "ffn_width": 256, "layer_counts": [4, 4], "head_count": 4, "vocabulary_size": 10_000}
TRANSFORMER_FIREFOX = {"width": 256, "ffn_width": 1536, "layer_counts": [6, 2], "head_count": 8}
# These decide the sequence lengths. The output layer of the last two has gnmt's size, which stands for their shortlist.
PEER_VOCABULARY_SIZES = {"ctranslate2": 10_000, "ctranslate2-firefox": 32_000, "marian": 32_000}

Search = Callable[[list[str]], list[list[Hypothesis]]]


def count_pieces(vocabulary: Vocabulary, sentences: list[str], hypotheses: list[Hypothesis]) -> list[tuple[int, int]]:
    """Return each sentence's source and output length in pieces, including END."""
    _, source_lengths = vocabulary.encode(sentences)
    _, output_lengths = vocabulary.encode(hypothesis.text for hypothesis in hypotheses)
    # The text of random weights does not segment back into its pieces, but a truncated output has the maximum length.
    max_lengths = compute_max_output_length(source_lengths) + 1
    output_lengths = np.where([hypothesis.truncated for hypothesis in hypotheses], max_lengths, output_lengths)
    return list(zip(source_lengths.tolist(), output_lengths.tolist(), strict=True))


def create_random_weight_jobs(lengths: list[tuple[int, int]], is_batched: bool) -> list[dict]:
    """`lengths` is the result of `count_pieces`. The step count of a batch is the mean of its output lengths."""
    jobs = []
    for batch_size in (8, 16, 32, 64) if is_batched else (1,):
        batches = [
            ([source for source, _ in batch], round(statistics.mean(output for _, output in batch)))
            for batch in batched(sorted(lengths), batch_size, strict=False)
        ]
        for worker_count, thread_count in (CORE_COUNT if is_batched else 1, 1), (1, CORE_COUNT):
            jobs.append({"batches": batches, "worker_count": worker_count, "thread_count": thread_count})
    return jobs


def create_opennmt_jobs(sentences: list[str], is_batched: bool) -> list[dict]:
    sentences = sorted(sentences, key=len)
    return [
        {"sentences": sentences, "batch_size": batch_size, "thread_count": thread_count, "precision": precision}
        for batch_size in ((32, 128) if is_batched else (1,))
        for thread_count in (1, CORE_COUNT)
        for precision in ("fp32", "int8")
    ]


def create_t5_jobs(sentences: list[str], is_batched: bool) -> list[dict]:
    sentences = sorted(sentences, key=len)
    return [
        {"sentences": sentences, "batch_size": batch_size, "worker_count": worker_count, "thread_count": thread_count}
        for batch_size in ((16, 64) if is_batched else (1,))
        for worker_count, thread_count in ((CORE_COUNT if is_batched else 1, 1), (1, CORE_COUNT))
    ]


def subsample_job(job: dict) -> dict:
    """Keep every fourth batch or sentence of `job`. They are sorted, so the sample covers all lengths."""
    return {key: value[::4] if isinstance(value, list) else value for key, value in job.items()}


def select_fastest_job(peer: BaselineProcess, jobs: list[dict]) -> dict:
    """The jobs alternate, so that a slow period of the machine cannot hide the fastest one."""

    def measure_normalized_time(job: dict) -> float:
        sample = subsample_job(job)
        # Samples of batches differ in their piece count. Samples of sentences are identical.
        piece_count = sum(len(lengths) * step_count for lengths, step_count in sample.get("batches", [])) or 1
        return peer.time_job(**sample) / piece_count

    timers = {index: partial(measure_normalized_time, job) for index, job in enumerate(jobs)}
    durations = run_interleaved(timers, SWEEP_ROUND_COUNT)
    return jobs[min(durations, key=lambda index: min(durations[index]))]


def format_job(job: dict) -> str:
    settings = {key: value for key, value in job.items() if not isinstance(value, list)}
    return str(settings | ({"batch_size": len(job["batches"][0][0])} if "batches" in job else {}))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the run directory or its export, for the model's settings and vocabulary")
    parser.add_argument("model", type=Path, help="the run's .tflite export")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--reference", type=Path, help="the sentences' translations, to score gnmt and t5")
    parser.add_argument("--peer-python", type=Path, required=True, help="the Python of the peers' environment")
    parser.add_argument("--peers", nargs="+", default=["ctranslate2", "torch"], choices=list(PEER_SCRIPTS))
    parser.add_argument(
        "--peer-corpus",
        type=Path,
        nargs=2,
        help="source and target file, to learn the peers' vocabularies",
    )
    parser.add_argument("--opennmt-checkpoint", type=Path)
    parser.add_argument("--beam-size", type=int, help="by default, the model's")
    parser.add_argument("--single", type=int, default=100, help="the number of sentences with one call each")
    parser.add_argument("--batched", type=int, default=1000, help="the number of sentences in the batched call")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not arguments.peer_corpus and PEER_VOCABULARY_SIZES.keys() & set(arguments.peers):
        parser.error(f"--peer-corpus is required for the peers {', '.join(PEER_VOCABULARY_SIZES)}")
    return arguments


def compare_speeds(
    search: Search,
    vocabularies: dict[str, Vocabulary],
    peers: dict[str, BaselineProcess],
    sentences: list[str],
    is_batched: bool,
    round_count: int,
) -> None:
    hypotheses = [hypothesis for (hypothesis,) in search(sentences)]
    lengths = {name: count_pieces(vocabulary, sentences, hypotheses) for name, vocabulary in vocabularies.items()}
    means = ", ".join(f"{name} {np.mean(counts, 0).round(1)}" for name, counts in lengths.items())
    print(f"{len(sentences)} sentences, {'batched' if is_batched else 'unbatched'}, source and output pieces: {means}")
    systems, jobs = {"gnmt": partial(time_calls, search, sentences, is_batched=is_batched)}, {}
    for name, peer in peers.items():
        if create_text_jobs := {"opennmt": create_opennmt_jobs, "t5": create_t5_jobs}.get(name):
            jobs[name] = select_fastest_job(peer, create_text_jobs(sentences, is_batched))
        else:
            jobs[name] = select_fastest_job(
                peer, create_random_weight_jobs(lengths.get(name, lengths["gnmt"]), is_batched)
            )
        systems[name] = partial(peer.time_job, **jobs[name])
    durations = run_interleaved(systems, round_count)
    for name, seconds in durations.items():
        line = f"  {name}: {compute_milliseconds_per_item(seconds, len(sentences)):.2f} ms per sentence"
        if name in jobs:
            line += f", time ratio {format_time_ratio(seconds, durations['gnmt'])}, {format_job(jobs[name])}"
        print(line, flush=True)


def main() -> None:
    arguments = parse_arguments()
    source, translator = WarmStart.from_options(arguments.run, None, Path()), Translator.load(arguments.model)
    settings, vocabulary = source.inherit_settings(Settings()), source.vocabulary
    beam_size = arguments.beam_size or settings.search.beam_size
    search = partial(translator.search, beam_size=beam_size)
    unique_sentences = list(dict.fromkeys(read_lines(arguments.sentences)))  # `Translator` deduplicates its input
    sizes = {name: size for name, size in PEER_VOCABULARY_SIZES.items() if name in arguments.peers}
    pairs = read_pairs(*arguments.peer_corpus) if sizes else []
    learned = {size: Vocabulary.learn(pairs, size) for size in set(sizes.values())}
    vocabularies = {"gnmt": vocabulary} | {name: learned[size] for name, size in sizes.items()}
    with ExitStack() as stack:
        t5_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "t5.txt")
        setups: dict[str, dict] = {
            "ctranslate2": TRANSFORMER_TINY,
            "ctranslate2-firefox": TRANSFORMER_FIREFOX | {"vocabulary_size": len(vocabulary)},
            "marian": {"vocabulary_size": len(vocabulary)},
            "t5": {"translations_path": str(t5_path)},
            "torch": {"vocabulary_size": len(vocabulary), "model_settings": settings.model.model_dump()},
            "opennmt": {"checkpoint": str(arguments.opennmt_checkpoint)},
        }
        peers = {
            name: stack.enter_context(
                BaselineProcess(arguments.peer_python, PEER_SCRIPTS[name], setups[name] | {"beam_size": beam_size})
            )
            for name in arguments.peers
        }
        for is_batched, sentence_count in (False, arguments.single), (True, arguments.batched):
            sentences = unique_sentences[:: max(len(unique_sentences) // sentence_count, 1)][:sentence_count]
            compare_speeds(search, vocabularies, peers, sentences, is_batched, arguments.rounds)
        if arguments.reference:
            sentences.sort(key=len)  # the order of t5's last job
            references = dict(read_pairs(arguments.sentences, arguments.reference))
            compute_bleu = make_bleu_scorer([references[sentence] for sentence in sentences], "13a")
            outputs = {"gnmt": [best.text for (best,) in search(sentences)]}
            outputs |= {"t5": list(read_lines(t5_path))} if "t5" in peers else {}
            print("BLEU:", ", ".join(f"{name} {compute_bleu(lines):.1f}" for name, lines in outputs.items()))


if __name__ == "__main__":
    main()
