"""Keyboard accelerators, which GTK marks as `_Open`, and Qt and Windows as `&Open`."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from gnmt_tf.documents.parts import Kind, Part

MIN_MARKED_FRACTION = 0.03  # of a catalogue's messages, for its ambiguous markers to count as accelerators
_MARKERS = "_&"
# `_Open` and `E_xit` are unambiguous. `_open` and `hi_dden` can be identifiers. `AT&T` and `LC_ALL` match neither.
_UNAMBIGUOUS = r"(?<![\w&])(?:{0}(?:[A-Z][a-z]*|OK)|[A-Z][a-z]*{0}[a-z]+)(?![\w(])"
_AMBIGUOUS = r"(?<![\w&])(?:[A-Za-z]*{0}[a-z]+|{0}[A-Za-z\d]+)(?![\w(])"
_ADDRESS_PATTERN = re.compile(r"://|\w[@.]\w|^\W*/\w|/.*/|\w\\\w")  # a URL, an e-mail address, a file name or a path


class Accelerator(NamedTuple):
    marker: str
    character: str
    offset: int  # in its text part

    def insert_into(self, parts: list[Part]) -> list[Part]:
        """Mark the same character in the translation `parts`, or else their first letter."""
        candidates = [
            (self._get_rank(part.text, match.start()), index, match.start())
            for index, part in enumerate(parts)
            if part.kind is Kind.TEXT
            for match in re.finditer(r"[^\W_]", part.text)
            if match[0].lower() != match[0].upper() or match[0] == self.character
        ]
        if not candidates:  # the convention for scripts without case, such as Chinese
            return [*parts, Part(Kind.TEXT, f"({self.marker}{self.character.upper()})")]
        _, index, offset = min(candidates)
        text = parts[index].text
        return [*parts[:index], Part(Kind.TEXT, text[:offset] + self.marker + text[offset:]), *parts[index + 1 :]]

    def _get_rank(self, text: str, offset: int) -> tuple[bool, ...]:
        if text[offset].lower() != self.character.lower():
            return (True,)
        return False, (offset, text[offset]) != (self.offset, self.character), text[offset - 1 : offset].isalpha()


class AcceleratorSyntax:
    def __init__(self, established_markers: str) -> None:
        self._patterns = {
            marker: re.compile((_AMBIGUOUS if marker in established_markers else _UNAMBIGUOUS).format(marker))
            for marker in _MARKERS
        }

    @classmethod
    def from_messages(cls, messages: Sequence[str]) -> Self:
        def is_established(marker: str) -> bool:
            pattern = re.compile(_UNAMBIGUOUS.format(marker))
            marked_count = sum(bool(pattern.search(message)) for message in messages if message.count(marker) == 1)
            return marked_count > MIN_MARKED_FRACTION * len(messages)

        return cls("".join(filter(is_established, _MARKERS)))

    def extract(self, parts: list[Part]) -> tuple[list[Part], Accelerator | None]:
        """Return `parts` without the accelerator's marker, and the accelerator."""
        if any("\n" in part.text for part in parts):
            return parts, None
        for marker, pattern in self._patterns.items():
            marked = [index for index, part in enumerate(parts) if part.kind is Kind.TEXT and marker in part.text]
            if len(marked) == 1 and (text := parts[marked[0]].text).count(marker) == 1 and pattern.search(text):
                if any(marker in word and _ADDRESS_PATTERN.search(word) for word in text.split()):
                    continue
                offset, unmarked_parts = text.index(marker), parts.copy()
                unmarked_parts[marked[0]] = Part(Kind.TEXT, text.replace(marker, ""))
                return unmarked_parts, Accelerator(marker, text[offset + 1], offset)
        return parts, None
