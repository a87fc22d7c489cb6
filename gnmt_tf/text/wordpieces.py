"""Learns the pieces of the `wordpiece` and `character` segmentations."""

import io
from collections import Counter
from collections.abc import Sequence

import sentencepiece

from gnmt_tf.text.special_tokens import BYTES


def learn_wordpieces(lines: Sequence[str], size: int) -> list[str]:
    """Return at most `size` pieces, learned by byte-pair merging."""
    alphabet = set().union(*lines)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="bpe",
        vocab_size=size + BYTES + len(alphabet),  # it fails if the alphabet does not fit; the surplus is cut below
        max_sentence_length=2**16,
        hard_vocab_limit=False,
        character_coverage=0.9999,
        normalization_rule_name="identity",
        split_digits=True,  # a number is then copied digit by digit
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = (index for index in range(len(processor)) if not (processor.is_control(index) or processor.is_unknown(index)))
    pieces = [processor.id_to_piece(index).replace("▁", " ") for index in ids]
    characters = [piece for piece in pieces if len(piece) == 1 and not piece.isascii()]
    return (characters + [piece for piece in pieces if len(piece) > 1])[:size]


def learn_characters(lines: Sequence[str], size: int) -> list[str]:
    """Return the most frequent characters of more than one byte."""
    counts = Counter(character for line in lines if not line.isascii() for character in line)
    return [character for character, _ in counts.most_common() if not character.isascii()][:size]
