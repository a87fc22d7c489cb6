import json
import math
from itertools import batched
from pathlib import Path

from gnmt_tf.cli import JsonFlag
from gnmt_tf.cli.data_options import NO_CORPUS, CorpusOptions
from gnmt_tf.console import log_message
from gnmt_tf.data.lines import reject_pipes
from gnmt_tf.errors import UserError
from gnmt_tf.inference.scorer import PairScore, Scorer

CHUNK_PAIRS = 5000


def score(*, model: list[Path], data: CorpusOptions = NO_CORPUS, as_json: JsonFlag = False) -> None:
    """Print the natural log probability of each pair's target, a line for each, and then the corpus's perplexity.

    Args:
        model: A run directory. Repeat it for an ensemble.
        as_json: Write a JSON object on each line, with the number of pieces, and a final one for the whole corpus.
    """
    corpus = data.read()
    reject_pipes([*corpus.sources, *corpus.targets])
    pair_count = sum(1 for _ in corpus)  # rejects misaligned files before any score is written
    if not pair_count:
        raise UserError("The files contain no pair.")
    scorer, total = Scorer.load(model), PairScore(0.0, 0)
    for chunk in batched(corpus, CHUNK_PAIRS, strict=False):
        for result in scorer.score(chunk):
            print(json.dumps(_to_json_object(result)) if as_json else f"{result.log_probability:.4f}")
            total = PairScore(total.log_probability + result.log_probability, total.pieces + result.pieces)
    perplexity = math.exp(-total.log_probability / total.pieces)
    if as_json:
        print(json.dumps({"pairs": pair_count, **_to_json_object(total), "perplexity": perplexity}))
    else:
        log_message(f"Perplexity {perplexity:.3f} per piece, over {pair_count:,} pairs and {total.pieces:,} pieces.")


def _to_json_object(score: PairScore) -> dict[str, float]:
    return {"log_probability": score.log_probability, "pieces": score.pieces}
