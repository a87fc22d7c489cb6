"""The vocabulary that both languages share."""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from gnmt_tf.errors import UserError
from gnmt_tf.files import write_text
from gnmt_tf.text.attached_words import mark_attached_words
from gnmt_tf.text.normalization import WHITE_SPACE, normalize
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.segmentation import Segmentation
from gnmt_tf.text.special_tokens import BYTES, END, SENTINELS
from gnmt_tf.text.wordpieces import learn_characters, learn_wordpieces
from gnmt_tf.text.words import BEGIN, MARKER_NAMES, UNKNOWN, WORD, abbreviate_word, learn_words, spell_word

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
    marks_attached_words: bool = False  # see `attached_words`; false in the vocabularies of 0.7 and earlier

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]], size: int, segmentation: Segmentation = "wordpiece") -> Self:
        """Learn at most `size` pieces, and the profile of the source text. The result is deterministic."""
        if segmentation not in _LEARNERS:
            raise UserError(f"segmentation is {segmentation!r}. Choose one of {', '.join(_LEARNERS)}.")
        pairs = [(normalize(source), normalize(target)) for source, target in pairs]
        lines = [line for pair in pairs for line in pair]
        if marks_attached_words := segmentation == "wordpiece":
            lines = [mark_attached_words(f" {line}")[1:] for line in lines]
        pieces = _LEARNERS[segmentation](lines, size - BYTES)
        return cls(tuple(pieces), segmentation, SourceProfile.learn(pairs), marks_attached_words)

    def extend(self, pairs: Iterable[tuple[str, str]], size: int) -> Self:
        """Return at most `size` pieces: these with the same ids, and then others that are learned from `pairs`."""
        larger = self.learn(pairs, size, self.segmentation)
        return replace(larger, learned=tuple(dict.fromkeys(self.learned + larger.learned))[: size - BYTES])

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_config(json.loads(Path(path).read_bytes()))

    @classmethod
    def from_config(cls, stored: Any) -> Self:
        """Invert `get_config`. A plain list holds the learned pieces of a wordpiece vocabulary."""
        if isinstance(stored, list):
            return cls(tuple(stored))
        profile = SourceProfile.from_config(stored["source_profile"]) if "source_profile" in stored else None
        return cls(tuple(stored["pieces"]), stored["segmentation"], profile, stored.get("marks_attached_words", False))

    def get_config(self) -> dict[str, Any]:
        """Return the whole vocabulary as JSON values."""
        profile = {"source_profile": self.source_profile.get_config()} if self.source_profile else {}
        marking = {"marks_attached_words": True} if self.marks_attached_words else {}
        return {"segmentation": self.segmentation, "pieces": list(self.learned), **marking, **profile}

    def save(self, path: str | Path) -> None:
        write_text(Path(path), json.dumps(self.get_config(), ensure_ascii=False, indent=0))

    def get_source_profile(self) -> SourceProfile:
        return self.source_profile or SourceProfile.from_samples(self.learned, [])

    def with_source_profile(self, profile: SourceProfile) -> Self:
        return replace(self, source_profile=profile)

    def __len__(self) -> int:
        return BYTES + len(self.learned)

    @property
    def has_whole_words(self) -> bool:
        """Whether a word is either one piece or a rare word, which `words` replaces."""
        return self.segmentation in ("word", "mixed")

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

        lines = tf.convert_to_tensor(lines, tf.string)
        rows = self._segment_vector(tf.reshape(lines, [-1]))
        return rows.values if lines.shape.rank == 0 else rows

    def encode(self, lines: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of all lines in one int32 array, each line closed by END, and each line's id count."""
        split_words = WORD.findall if self.has_whole_words else _SPACED_WORD.findall
        lines = (f" {normalize(line)}" for line in lines)
        lines = map(mark_attached_words, lines) if self.marks_attached_words else lines
        rows = [b"".join(map(self._encode_word, split_words(line))) + _END_ID for line in lines]
        return np.frombuffer(b"".join(rows), np.int32), np.fromiter(map(len, rows), np.int64, len(rows)) // 4

    def split_piece(self, piece: str) -> list[int]:
        """Return the ids that spell a `piece` of another vocabulary."""
        return np.frombuffer(self._encode_word(piece.removesuffix(BEGIN) or piece), np.int32).tolist()

    def rejoin(self, ids: Iterable[int]) -> str:
        parts, is_attached = [], True
        for index in ids:
            parts.append(self.spellings[index].removeprefix(b" " * is_attached))
            is_attached = self.ends_with_marker[index]
        return b"".join(parts).decode(errors="replace")

    @cached_property
    def ends_with_marker(self) -> list[bool]:
        """For each id, whether the piece after it is written without its leading space."""
        return [self.marks_attached_words and piece.endswith(BEGIN.encode()) for piece in self.pieces]

    @cached_property
    def _segment_vector(self) -> Callable[[Tensor], Tensor]:
        import tensorflow as tf

        if not self.has_whole_words and find_spec("tensorflow_text"):  # it has no wheel for some platforms
            from gnmt_tf.text.tensor_segmenter import TensorSegmenter

            return TensorSegmenter(self.pieces, self.marks_attached_words)

        def segment_in_python(lines: Tensor) -> Tensor:
            results = tf.numpy_function(
                lambda rows: self.encode(map(bytes.decode, rows)), [lines], [tf.int32, tf.int64]
            )
            return tf.RaggedTensor.from_row_lengths(*(tf.reshape(result, [-1]) for result in results), validate=False)

        return segment_in_python

    @cached_property
    def _encode_word(self) -> Callable[[str], bytes]:
        """Word -> its ids as packed int32, longest match first. No piece crosses a space, so words can be cached."""
        ids_by_piece = {piece: index for index, piece in enumerate(self.pieces)}
        max_length = max(map(len, self.pieces))

        @lru_cache(WORD_CACHE_SIZE)
        def encode_word(word: str) -> bytes:
            if self.has_whole_words and word.encode() not in ids_by_piece:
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
        return {name: value for name, value in vars(self).items() if not callable(value)}  # drops the cached closures
