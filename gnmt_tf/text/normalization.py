"""Normalizes corpus text: NFC, and white space reduced to single spaces."""

import re
import unicodedata
from itertools import groupby

# Unicode's White_Space property, and NUL, which pads the input of an export.
WHITE_SPACE = "\0\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
NO_BREAK_SPACES = "\xa0\u202f"  # one of these alone is spelling, as before a French question mark
IRREGULAR_SPACE_PATTERN = f"[{WHITE_SPACE}]{{2,}}|[{re.sub(f'[ {NO_BREAK_SPACES}]', '', WHITE_SPACE)}]"
_IRREGULAR_SPACE = re.compile(IRREGULAR_SPACE_PATTERN)
_LONG_TEXT_LENGTH = 4096
_POSSIBLE_MARK_RUN = re.compile(r"[^\w\s]{256,}")


def normalize(text: str) -> str:
    if len(text) > _LONG_TEXT_LENGTH:
        text = _POSSIBLE_MARK_RUN.sub(_sort_combining_marks, text)
    text = unicodedata.normalize("NFC", text)
    if "  " in text or not text.isprintable():  # the only printable white space is " ", so most lines skip the regex
        text = _IRREGULAR_SPACE.sub(" ", text)
    return text.strip(" " + NO_BREAK_SPACES)


def replace_no_break_spaces(text: str) -> str:
    return text.replace(NO_BREAK_SPACES[0], " ").replace(NO_BREAK_SPACES[1], " ")


def _sort_combining_marks(match: re.Match[str]) -> str:
    """Return equivalent text. `unicodedata` takes quadratic time to order a long run of combining marks."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in match[0])
    runs = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join(character for _, run in runs for character in sorted(run, key=unicodedata.combining))
