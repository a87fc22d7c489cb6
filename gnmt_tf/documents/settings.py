"""Values in a catalogue that a program reads, and that a translation would break."""

import re

_DATE_FIELD = r"(?:Do|(?P<letter>[AacDdEeGHhKkLMmQSsVWwXYyZz])(?P=letter){0,4}+)(?![^\W\d])"
_DATE_LITERALS = r"(?:'[^']*+'|\[[^\[\]]*+\]|[ ,.:/-])*+"
_SETTING_PATTERN = re.compile(
    r"(?:default|calendar):\S++|ltr|rtl|true|false|null|en|[a-z]{2,3}[-_](?:[A-Z]{2}|Han[st]|Latn|Cyrl)"
    r"|(?:#|0x)[\da-fA-F]{1,8}|(?:yyyy|YYYY)[MDdTHhmSsZ:.-]++|[\d.]++(?:dp|dip|sp|px|r?em)"
    rf"|(?=.*?[a-zA-Z].*[a-zA-Z])(?![AaEeSs]+\W*$|Do\W*$){_DATE_LITERALS}(?:{_DATE_FIELD}{_DATE_LITERALS})++"
)
_MAX_SETTING_LENGTH = 60
_IDENTIFIER_PATTERN = re.compile(r"(?a)[a-z][\w-]*+|[A-Z]{2,3}|[A-Z]++_\w++")
_TEXT_KEY_PATTERN = re.compile(
    "label|title|text|message|string|description|caption|heading|hint|tooltip|placeholder|button|alt"
    "|zero|one|two|few|many|other|singular|plural"
)


def is_setting(value: str) -> bool:
    return len(value) <= _MAX_SETTING_LENGTH and bool(_SETTING_PATTERN.fullmatch(value))


def is_possible_setting(value: str, key: str) -> bool:
    """Test whether `value` is one identifier, and `key` neither names text, as `saveLabel` does, nor repeats it."""
    if not (_IDENTIFIER_PATTERN.fullmatch(value) and (key_words := _split_words(key[-_MAX_SETTING_LENGTH:]))):
        return False
    return not (_TEXT_KEY_PATTERN.fullmatch(key_words[-1]) or {*_split_words(value)} <= {*key_words})


def _split_words(identifier: str) -> list[str]:
    """Return the words of `identifier` in lower case, without a plural's s."""
    return [word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]++|[A-Z]++|\d++", identifier)]
