import json
from dataclasses import replace
from pathlib import Path

from gnmt_tf.cli import JsonFlag
from gnmt_tf.cli.data_options import NO_CORPUS, CorpusOptions
from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Corpus, Pair
from gnmt_tf.errors import UserError
from gnmt_tf.metrics import BleuTokenizer, compute_scores, select_tokenizer


def evaluate(
    *,
    data: CorpusOptions = NO_CORPUS,
    model: list[Path] | None = None,
    tokenize: BleuTokenizer | None = None,
    beam_size: int | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Translate a test set and print sacreBLEU's BLEU and chrF, and GLEU.

    Args:
        model: A run directory, a SavedModel directory or a .tflite file. By default the bundled English to German
            model. Repeat it with run directories for an ensemble.
        tokenize: sacreBLEU's tokenizer. By default it is selected from the references' script. Use none for text
            that is already tokenized.
        beam_size: Hypotheses kept at each step. By default the model's setting.
        as_json: Print one JSON object.
    """
    from gnmt_tf.inference.translator import Translator

    sources, references = zip(*_read_test_pairs(data.read()), strict=True)
    hypotheses = [best for (best,) in Translator.load(model).search(sources, beam_size=beam_size)]
    if tokenize is None:
        tokenize = select_tokenizer(references)
        log_message(f"Selected the tokenizer {tokenize} for the references' script.")
    scores = compute_scores([hypothesis.text for hypothesis in hypotheses], references, tokenize)
    truncated_count = sum(hypothesis.truncated for hypothesis in hypotheses)
    if as_json:
        result = {
            "bleu": scores.bleu,
            "chrf": scores.chrf,
            "gleu": scores.gleu,
            "signature": scores.bleu_signature,
            "chrf_signature": scores.chrf_signature,
            "tokenizer": tokenize,
            "sentences": len(hypotheses),
            "truncated": truncated_count,
        }
        print(json.dumps(result))
    else:
        print(f"BLEU {scores.bleu:6.2f}  {scores.bleu_signature}")
        print(f"chrF {scores.chrf:6.2f}  {scores.chrf_signature}")
        print(f"GLEU {scores.gleu:6.2f}")
        if truncated_count:
            print(f"{truncated_count:,} of {len(hypotheses):,} translations reached the length limit.")


def _read_test_pairs(corpus: Corpus) -> list[Pair]:
    """Return every line of text files, as sacreBLEU does, but only those table or TMX rows that have both sides."""
    rows = list(replace(corpus, sources=(), targets=()))
    complete_rows = [pair for pair in rows if all(pair)]
    if skipped_count := len(rows) - len(complete_rows):
        log_message(f"Skipped: {skipped_count:,} of {len(rows):,} rows, which lack one of the two languages.")
    if not (pairs := [*replace(corpus, files=()), *complete_rows]):
        raise UserError("The files contain no pair with text on both sides.")
    return pairs
