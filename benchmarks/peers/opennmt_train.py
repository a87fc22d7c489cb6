"""Train OpenNMT-py's LSTM on Multi30k, and write its val BLEU against time to OUTPUT_DIRECTORY/curve.json.

Runs in the peers' environment: python opennmt_train.py DATA_DIRECTORY OUTPUT_DIRECTORY
The times exclude tokenization, vocabulary construction and validation, which favours the peer.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import sacrebleu
import sentencepiece

CONFIG_PATH = Path(__file__).resolve().with_name("opennmt_lstm.yaml")


def read_split(data_directory: Path, split: str, language: str) -> list[str]:
    with gzip.open(data_directory / f"{split}.lc.norm.tok.{language}.gz", "rt", encoding="utf-8") as file:
        return [line.strip() for line in file]


def run_onmt(subcommand: str, *arguments: object, thread_count: int = 1) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count), "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    command = [sys.executable, "-m", f"onmt.bin.{subcommand}", *map(str, arguments)]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr


def measure_throughput(thread_count: int) -> int:
    log = run_onmt(
        "train", "-config", CONFIG_PATH, "-train_steps", 20, "-save_model", "thread_sweep", thread_count=thread_count
    )
    return int(re.findall(r"\d+/\s*(\d+) tok/s", log)[-1])


def prepare_data(data_directory: Path) -> None:
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_split(data_directory, "train", "en") + read_split(data_directory, "train", "de")),
        model_prefix="pieces",
        model_type="bpe",
        vocab_size=6000,
        character_coverage=1.0,
        minloglevel=2,
    )
    tokenizer = sentencepiece.SentencePieceProcessor("pieces.model")
    for split, language in [("train", "en"), ("train", "de"), ("val", "en")]:
        lines = tokenizer.encode(read_split(data_directory, split, language), out_type=str)
        Path(f"{split}.pieces.{language}").write_text("".join(" ".join(line) + "\n" for line in lines), "utf-8")
    run_onmt("build_vocab", "-config", CONFIG_PATH, "-n_sample", -1)


def write_curve(data_directory: Path, start_time: float, thread_count: int) -> None:
    tokenizer = sentencepiece.SentencePieceProcessor("pieces.model")
    curve = []
    for checkpoint in sorted(Path().glob("lstm_step_*.pt"), key=lambda path: path.stat().st_mtime):
        search_flags = ["-beam_size", 5, "-length_penalty", "avg", "-batch_size", 32]
        run_onmt(
            "translate",
            "-model",
            checkpoint,
            "-src",
            "val.pieces.en",
            "-output",
            "val.out",
            *search_flags,
            thread_count=thread_count,
        )
        translations = [tokenizer.decode(line.split()) for line in Path("val.out").read_text("utf-8").splitlines()]
        bleu = sacrebleu.corpus_bleu(
            translations, [read_split(data_directory, "val", "de")], tokenize="none", force=True
        ).score
        curve.append({"checkpoint": checkpoint.name, "seconds": checkpoint.stat().st_mtime - start_time, "bleu": bleu})
    Path("curve.json").write_text(json.dumps({"thread_count": thread_count, "curve": curve}, indent=1))


def main(data_directory: Path, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(output_directory)
    prepare_data(data_directory)
    thread_count = max(range(1, (os.cpu_count() or 1) + 1), key=measure_throughput)
    start_time = time.time()
    run_onmt("train", "-config", CONFIG_PATH, thread_count=thread_count)
    write_curve(data_directory, start_time, thread_count)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
