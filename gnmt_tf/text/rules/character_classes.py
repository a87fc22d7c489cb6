"""Reduces Unicode to the few character classes that the text rules distinguish.

A class is named by a representative character, so patterns over classes are ordinary regular expressions. Each
printable ASCII character is a class of its own.
"""

import string
import unicodedata
from functools import cache

from gnmt_tf.text.special_tokens import SENTINELS, VERBATIM_END, VERBATIM_START

LOWERCASE, UPPERCASE, CASELESS = "é", "É", "א"
UNSPACED_LETTER = "語"  # of a script with no spaces between words
UNKNOWN_LETTER = "ʘ"  # assigned by the graph to letters that the model was not trained on
COMBINING_MARK, JOINER = "\u0301", "\u200d"
NO_BREAK_SPACE = "\xa0"
CURRENCY, FRACTION, EMOJI, SYMBOL = "€", "½", "😀", "→"
QUOTE, DASH, PUNCTUATION = "«", "–", "·"
OPENING_BRACKET, CLOSING_BRACKET = "（", "）"
FULL_STOP, WIDE_COMMA = "。", "、"
SENTINEL, CONTROL = SENTINELS[0], "\x10"

# Groups of classes.
SPACES = " " + NO_BREAK_SPACE
LOWERCASE_LETTERS = string.ascii_lowercase + LOWERCASE + "µ"
UPPERCASE_LETTERS = string.ascii_uppercase + UPPERCASE
LETTERS = LOWERCASE_LETTERS + UPPERCASE_LETTERS + CASELESS + UNKNOWN_LETTER
WORD_CHARACTERS = LETTERS + string.digits + COMBINING_MARK
OPENING_BRACKETS, CLOSING_BRACKETS = "([{" + OPENING_BRACKET, ")]}" + CLOSING_BRACKET
ROUND_BRACKETS = "()" + OPENING_BRACKET + CLOSING_BRACKET
SYMBOLS = "#$%&*+<=>@\\^_`|~§•²\x1b" + CURRENCY + FRACTION + EMOJI + SYMBOL

_CLASS_MEMBERS = {
    " ": "\v\f\x85\u2028\u2029",
    "'": "’‘ʼ",
    "?": "؟",
    ";": "؛",
    ",": "،",
    "%": "‰٪",
    "²": "²³",
    "§": "§№",
    "•": "•◦‣▪●",
    NO_BREAK_SPACE: "\xa0\u202f\u2009",
    JOINER: "\u200c\u200d\ufe0e\ufe0f\u20e3",
    QUOTE: "「」『』„‚",
    DASH: "−",
    FULL_STOP: "。！？｡।॥۔።។။",
    WIDE_COMMA: "、，；：",
    SYMBOL: "†‡¶",
    SENTINEL: SENTINELS,
    **{character: character for character in "\0\t\n\r\x1b°µ…" + VERBATIM_START + VERBATIM_END},
}
_CLASS_BY_CHARACTER = {member: name for name, members in _CLASS_MEMBERS.items() for member in members}
_CLASS_BY_CATEGORY = {
    **dict.fromkeys(["Cc", "Cf", "Cs"], CONTROL),
    **dict.fromkeys(["Lo", "Lm", "Nl"], CASELESS),
    **dict.fromkeys(["Lu", "Lt"], UPPERCASE),
    **dict.fromkeys(["Mn", "Mc", "Me"], COMBINING_MARK),
    **dict.fromkeys(["Pi", "Pf"], QUOTE),
    **dict.fromkeys(["Po", "Pc"], PUNCTUATION),
    "Ll": LOWERCASE,
    "Pd": DASH,
    "Ps": OPENING_BRACKET,
    "Pe": CLOSING_BRACKET,
    "Sc": CURRENCY,
    "Zs": " ",
}
_EMOJI_RANGES = [(0x231A, 0x23FF), (0x25A0, 0x27BF), (0x2B00, 0x2BFF), (0x1F000, 0x1FAFF), (0xE0020, 0xE007F)]
_UNSPACED_RANGES = [(0xE00, 0x109F), (0x1780, 0x17FF), (0x3005, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
_LAST_ENUMERATED_CODE = 0x1FFFF  # higher planes hold only the ranges above


def get_character_class(character: str) -> str:
    if character in _CLASS_BY_CHARACTER:
        return _CLASS_BY_CHARACTER[character]
    code, category = ord(character), unicodedata.category(character)
    if 0x20 <= code < 0x7F:
        return character
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "No" and "\u2044" in unicodedata.normalize("NFKD", character):
        return FRACTION
    name = _CLASS_BY_CATEGORY.get(category, SYMBOL)
    if (name == CASELESS or code > _LAST_ENUMERATED_CODE) and _is_in_ranges(code, _UNSPACED_RANGES):
        return UNSPACED_LETTER
    return EMOJI if name in (SYMBOL, CONTROL) and _is_in_ranges(code, _EMOJI_RANGES) else name


@cache
def get_class_ranges() -> dict[int, str]:
    """Map the first code point of each run of one class to that class."""
    edges = [edge for first, last in _EMOJI_RANGES + _UNSPACED_RANGES for edge in (first, last + 1)]
    ranges, previous = {}, None
    for code in [*range(_LAST_ENUMERATED_CODE + 1), *sorted(edge for edge in edges if edge > _LAST_ENUMERATED_CODE)]:
        if (name := get_character_class(chr(code))) != previous:
            ranges[code] = previous = name
    return ranges


def convert_to_classes(text: str) -> str:
    """Replace each character of `text` with its class, so that a token pattern can be matched in Python."""
    return text.translate({ord(character): get_character_class(character) for character in set(text)})


def _is_in_ranges(code: int, ranges: list[tuple[int, int]]) -> bool:
    return any(first <= code <= last for first, last in ranges)


CLASSES = sorted(
    {*map(chr, range(0x20, 0x7F)), *_CLASS_MEMBERS, *_CLASS_BY_CATEGORY.values()}
    | {UNSPACED_LETTER, UNKNOWN_LETTER, FRACTION, EMOJI}
)
