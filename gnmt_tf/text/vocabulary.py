"""The vocabulary that both languages share."""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from gnmt_tf.errors import UserError
from gnmt_tf.files import write_text
from gnmt_tf.text.normalization import WHITE_SPACE, normalize
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.segmentation import Segmentation
from gnmt_tf.text.special_tokens import BYTES, END, SENTINELS
from gnmt_tf.text.wordpieces import learn_characters, learn_wordpieces
from gnmt_tf.text.words import MARKER_NAMES, UNKNOWN, WORD, abbreviate_word, learn_words, spell_word

Tensor = Any  # `Dataset.map` evaluates annotations, and this module must not import TensorFlow
WORD_CACHE_SIZE = 2**19
_LEARNERS: dict[Segmentation, Callable[[list[str], int], list[str]]] = {
    "wordpiece": learn_wordpieces,
    "word": partial(learn_words, replace_word=abbreviate_word),
    "character": learn_characters,
    "mixed": partial(learn_words, replace_word=spell_word),
}
_END_ID = array("i", [END]).tobytes()
_SPACED_WORD = re.compile(" [^ ]+")
_MARKER_BYTES = "".join(space for space in WHITE_SPACE if space.isascii() and space != " ").encode()
_PIECE_NAMES = {" ": "_", "\0": "<PAD>", "\n": "</s>", **MARKER_NAMES, **{name: f"<{ord(name)}>" for name in SENTINELS}}


@dataclass(frozen=True)
class Vocabulary:
    """The 256 single bytes, then the learned pieces. A piece that starts a word starts with a space."""

    learned: tuple[str, ...]
    segmentation: Segmentation = "wordpiece"
    source_profile: SourceProfile | None = field(default=None, compare=False, repr=False)

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]], size: int, segmentation: Segmentation = "wordpiece") -> Self:
        """Learn at most `size` pieces, and the profile of the source text. The result is deterministic."""
        if segmentation not in _LEARNERS:
            raise UserError(f"segmentation is {segmentation!r}. Choose one of {', '.join(_LEARNERS)}.")
        pairs = [(normalize(source), normalize(target)) for source, target in pairs]
        pieces = _LEARNERS[segmentation]([line for pair in pairs for line in pair], size - BYTES)
        return cls(tuple(pieces), segmentation, SourceProfile.learn(pairs))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_config(json.loads(Path(path).read_bytes()))

    @classmethod
    def from_config(cls, stored: Any) -> Self:
        """Invert `get_config`. A plain list holds the learned pieces of a wordpiece vocabulary."""
        if isinstance(stored, list):
            return cls(tuple(stored))
        profile = SourceProfile.from_config(stored["source_profile"]) if "source_profile" in stored else None
        return cls(tuple(stored["pieces"]), stored["segmentation"], profile)

    def get_config(self) -> dict[str, Any]:
        """Return the whole vocabulary as JSON values."""
        profile = {"source_profile": self.source_profile.get_config()} if self.source_profile else {}
        return {"segmentation": self.segmentation, "pieces": list(self.learned), **profile}

    def save(self, path: str | Path) -> None:
        write_text(Path(path), json.dumps(self.get_config(), ensure_ascii=False, indent=0))

    def get_source_profile(self) -> SourceProfile:
        return self.source_profile or SourceProfile.from_samples(self.learned, [])

    def with_source_profile(self, profile: SourceProfile) -> Self:
        return replace(self, source_profile=profile)

    def __len__(self) -> int:
        return BYTES + len(self.learned)

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes that each id stands for, markers included."""
        return [bytes([byte]) for byte in range(BYTES)] + [piece.encode() for piece in self.learned]

    @cached_property
    def spellings(self) -> list[bytes]:
        """What each id writes. An unknown word writes only the space before it, and the copy model adds the rest."""
        return [piece.partition(UNKNOWN.encode())[0].translate(None, _MARKER_BYTES) for piece in self.pieces]

    def name(self, piece: int) -> str:
        """Return a piece in readable form, such as `_Haus` or `<M>k`."""
        return self.pieces[piece].decode(errors="backslashreplace").translate(str.maketrans(_PIECE_NAMES))

    def segment(self, lines: str | Sequence[str] | Tensor) -> Tensor:
        """Return the ids of each line's pieces, followed by END: a vector for one string, and ragged rows for several.

        `lines` may be a string tensor of rank 0 or 1, so this works inside `tf.data.Dataset.map`.
        """
        import tensorflow as tf

        if tf.is_tensor(lines):
            is_scalar = lines.shape.rank == 0  # type: ignore[union-attr]
            ids, lengths = tf.numpy_function(
                lambda rows: self.encode(row.decode() for row in rows), [tf.reshape(lines, [-1])], [tf.int32, tf.int64]
            )
            ids, lengths = tf.ensure_shape(ids, [None]), tf.ensure_shape(lengths, [None])
        else:
            is_scalar = isinstance(lines, str)
            ids, lengths = map(tf.constant, self.encode([lines] if isinstance(lines, str) else lines))
        return ids if is_scalar else tf.RaggedTensor.from_row_lengths(ids, lengths, validate=False)

    def encode(self, lines: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of all lines in one int32 array, each line closed by END, and each line's id count."""
        split_words = WORD.findall if self.segmentation in ("word", "mixed") else _SPACED_WORD.findall
        rows = [b"".join(map(self._encode_word, split_words(f" {line}"))) + _END_ID for line in map(normalize, lines)]
        return np.frombuffer(b"".join(rows), np.int32), np.fromiter(map(len, rows), np.int64, len(rows)) // 4

    def rejoin(self, ids: Iterable[int]) -> str:
        return b"".join(self.spellings[index] for index in ids).decode(errors="replace").removeprefix(" ")

    @cached_property
    def _encode_word(self) -> Callable[[str], bytes]:
        """Word -> its ids as packed int32, longest match first. No piece crosses a space, so words can be cached."""
        ids_by_piece = {piece: index for index, piece in enumerate(self.pieces)}
        max_length = max(map(len, self.pieces))

        @lru_cache(WORD_CACHE_SIZE)
        def encode_word(word: str) -> bytes:
            if self.segmentation in ("word", "mixed") and word.encode() not in ids_by_piece:
                word = "".join((abbreviate_word if self.segmentation == "word" else spell_word)(word))
            text, ids, start = word.encode(), array("i"), 0
            while start < len(text):
                end = min(start + max_length, len(text))
                while text[start:end] not in ids_by_piece:
                    end -= 1
                ids.append(ids_by_piece[text[start:end]])
                start = end
            return (ids[:1] if self.segmentation == "word" else ids).tobytes()

        return encode_word

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name != "_encode_word"
        }  # a closure cannot be pickled
