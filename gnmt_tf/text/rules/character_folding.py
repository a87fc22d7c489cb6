"""Tables that rewrite characters which a model cannot read as equivalent ones which it can."""

import unicodedata
from functools import cache
from itertools import pairwise

from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.special_tokens import SENTINELS

APOSTROPHES = "'’ʼ´‘"
_LOOK_ALIKES = [
    '"“”„‟″',
    "-‐‑‒",
    "-–—―",
    "-−",
    " \xa0\u202f\u2009\u200b",
]  # each group's members can replace one another
_COMPATIBILITY_RANGES = [(0x132, 0x133), (0x2024, 0x2026), (0x2126, 0x212B), (0xFB00, 0xFB06), (0xFF01, 0xFFDC)]


def build_replacements(profile: SourceProfile) -> dict[str, str]:
    """Map a character to the text that the model reads instead, which is empty for an invisible character."""
    known = profile.characters
    replacements = dict.fromkeys(SENTINELS, "")
    for (start, name), (end, _) in pairwise(classes.get_class_ranges().items()):
        if name in (classes.CONTROL, " ") and end < 2**16 + 1 and not 0xD800 <= start < 0xE000:
            unknown = (character for character in map(chr, range(start, end)) if character not in known)
            replacements |= dict.fromkeys(unknown, "" if name == classes.CONTROL else " ")
    for first, last in _COMPATIBILITY_RANGES:
        for character in map(chr, range(first, last + 1)):
            plain = unicodedata.normalize("NFKC", character)
            if character not in known and plain != character and (plain.isascii() or set(plain) <= set(known)):
                replacements[character] = plain
    for group in _LOOK_ALIKES:
        substitute = next((character for character in known if character in group), group[0])
        replacements |= {character: substitute for character in group if character not in known}
    apostrophe = get_apostrophe(profile)
    replacements |= {other: apostrophe for other in APOSTROPHES if not (profile.is_typography_task and other in known)}
    return {character: plain for character, plain in replacements.items() if character != plain}


def get_apostrophe(profile: SourceProfile) -> str:
    return next((character for character in profile.characters if character in "'’"), "'")


def build_compositions(profile: SourceProfile) -> dict[str, str]:
    """Map two characters to their canonical composition, for each step towards a character that the model knows."""
    compositions = {}
    for character in profile.characters:
        while ord(character) < 2**16 and (pair := _decompose(character)):
            compositions[pair], character = character, pair[0]
    return compositions


@cache
def _decompose(character: str) -> str:
    decomposed = unicodedata.normalize("NFD", character)
    pair = unicodedata.normalize("NFC", decomposed[:-1]) + decomposed[-1]
    return pair if len(pair) == 2 and unicodedata.normalize("NFC", pair) == character else ""
