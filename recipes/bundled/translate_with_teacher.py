"""Translate English sentences into German with T5, for sequence-level distillation.

The output directory gets one file of `source<TAB>translation` lines for each chunk of sentences. A call skips the
chunks that exist or that another process has locked, so it resumes, and each core can run a process of its own.
"""

import argparse
import fcntl
import re
import tempfile
from collections import Counter
from pathlib import Path

import ctranslate2
from filter_pairs import UNKNOWN
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

MODEL_NAME, PREFIX = "google-t5/t5-small", "translate English to German: "
MIN_WORD_COUNT = 4  # a rarer word is mostly a typo or a foreign word
COVERAGE_COUNTS = 4, 12, 36, 108
CHUNK_SIZE = 2048  # sentences that are sorted by length and written together
MAX_TARGET_LENGTH = 128
_LOWERCASE_WORD = re.compile(r"\b[a-z]+\b")
_CONVERSATIONAL = re.compile(r"\b(I|[Yy]ou|[Ww]e|my|[Yy]our|said|says|not|never|[Uu]nless)\b|n't|\?")


def rank_sentences(sentences: list[str]) -> list[str]:
    """Order `sentences` so that every prefix covers many words.

    Each pass selects the sentences with a word that has occurred fewer than its `COVERAGE_COUNTS` times so far. The
    conversational sentences follow the first pass.
    """
    counts = Counter(word for sentence in sentences for word in _LOWERCASE_WORD.findall(sentence))
    selected_counts: Counter[str] = Counter()
    selected: list[str] = []
    for pass_index, coverage_count in enumerate(COVERAGE_COUNTS):
        remaining = []
        for sentence in sentences:
            words = [word for word in _LOWERCASE_WORD.findall(sentence) if counts[word] >= MIN_WORD_COUNT]
            is_conversational = pass_index == 1 and _CONVERSATIONAL.search(sentence)
            if is_conversational or any(selected_counts[word] < coverage_count for word in words):
                selected.append(sentence)
                selected_counts.update(words)
            else:
                remaining.append(sentence)
        sentences = remaining
    return selected + sentences


def load_teacher(tokenizer: SentencePieceProcessor, german_sentences: list[str]) -> ctranslate2.Translator:
    """Load the teacher in int8. It may write the pieces of `german_sentences`, and copy those of its source."""
    counts = Counter(index for ids in tokenizer.encode(german_sentences) for index in ids)
    german_pieces = [tokenizer.id_to_piece(index) for index, count in counts.items() if count >= 3]
    pieces = tokenizer.id_to_piece(list(range(tokenizer.vocab_size())))
    with tempfile.TemporaryDirectory() as directory:
        ctranslate2.converters.TransformersConverter(MODEL_NAME).convert(directory, quantization="int8", force=True)
        rows = ["\t" + " ".join([*german_pieces, "</s>"]), *(f"{piece}\t{piece}" for piece in pieces)]
        Path(directory, "vmap.txt").write_text("\n".join(rows), encoding="utf-8")
        return ctranslate2.Translator(directory, "auto", intra_threads=1)


def translate_sentences(
    teacher: ctranslate2.Translator, tokenizer: SentencePieceProcessor, sentences: list[str]
) -> list[str]:
    """Return the translations, with UNKNOWN for each missing piece. One that does not finish is empty."""
    sources = tokenizer.encode([PREFIX + sentence for sentence in sentences], out_type=str, add_eos=True)
    results = teacher.translate_batch(
        sources, max_batch_size=64, beam_size=1, max_decoding_length=MAX_TARGET_LENGTH, use_vmap=True
    )
    targets = [result.hypotheses[0] for result in results]
    return [
        "".join(target).replace("▁", " ").replace("<unk>", UNKNOWN).strip() if len(target) < MAX_TARGET_LENGTH else ""
        for target in targets
    ]


def read_lines(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as file:
        return [" ".join(line.split()) for line in file]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("english", type=Path, help="text to translate, one sentence per line")
    parser.add_argument("german", type=Path, help="any German text, which restricts the teacher's output vocabulary")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, help="number of sentences to translate; all by default")
    arguments = parser.parse_args()
    tokenizer = SentencePieceProcessor(model_file=hf_hub_download(MODEL_NAME, "spiece.model"))
    teacher = load_teacher(tokenizer, read_lines(arguments.german))
    sentences = rank_sentences(read_lines(arguments.english))
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    for start in range(0, min(arguments.count or len(sentences), len(sentences)), CHUNK_SIZE):
        path = arguments.output_directory / f"{start:08}.tsv"
        with path.with_suffix(".lock").open("w") as lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not path.exists():
                chunk = sentences[start : start + CHUNK_SIZE]
                pairs = zip(chunk, translate_sentences(teacher, tokenizer, chunk), strict=True)
                partial_path = path.with_suffix(".partial")
                partial_path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
                partial_path.rename(path)


if __name__ == "__main__":
    main()
