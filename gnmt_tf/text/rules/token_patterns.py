"""The lexical grammar of the text rules: regular expressions over the classes of `character_classes`."""

import re
from enum import IntEnum, auto
from typing import NamedTuple

from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.special_tokens import VERBATIM_END, VERBATIM_START


class Kind(IntEnum):
    PUNCTUATION = 0
    BREAK = auto()  # a line break, a tab, ` | ` or a block tag, with the indentation and list markers after it
    SPACE = auto()
    WORD = auto()
    NUMBER = auto()
    QUANTITY = auto()  # a number with a currency sign or a unit symbol
    PROTECTED = auto()  # functions as a noun, and is copied
    SENTINEL = auto()
    OPENING_TAG = auto()
    CLOSING_TAG = auto()
    EMPTY_TAG = auto()
    ENTITY = auto()
    APOSTROPHE_ENTITY = auto()
    OPENING_BRACKET = auto()
    CLOSING_BRACKET = auto()
    EMPHASIS = auto()
    EMOJI = auto()
    SYMBOL = auto()
    QUOTE = auto()
    COMMA = auto()
    CLAUSE_END = auto()
    PERIOD = auto()
    ELLIPSIS = auto()
    EXCLAMATION = auto()  # or a question mark
    FULL_STOP = auto()  # of a script in which it can only end a sentence


CONTENT_KINDS = Kind.WORD, Kind.NUMBER, Kind.QUANTITY, Kind.PROTECTED, Kind.SENTINEL
NUMBER_KINDS = Kind.NUMBER, Kind.QUANTITY
TAG_KINDS = Kind.OPENING_TAG, Kind.CLOSING_TAG, Kind.EMPTY_TAG
SYMBOL_KINDS = Kind.OPENING_BRACKET, Kind.CLOSING_BRACKET, Kind.EMPHASIS, Kind.EMOJI, Kind.SYMBOL
PROTECTED_KINDS = *TAG_KINDS, Kind.PROTECTED, Kind.ENTITY


class TokenPattern(NamedTuple):
    kind: Kind
    regex: str
    excluded_next: str = ""  # classes that may not follow a match


def _any_of(characters: str) -> str:
    return f"[{re.escape(characters)}]"


_LETTER = _any_of(classes.LETTERS)
_ALPHANUMERIC = _any_of(classes.WORD_CHARACTERS)
_WORD_TAIL = _any_of(classes.LETTERS + classes.COMBINING_MARK + classes.JOINER)
_SPACE = _any_of(" " + classes.NO_BREAK_SPACE)
_LINE_ENDS = "\0\n\r" + classes.ROW_START
_WORD_END = classes.WORD_CHARACTERS

_WORD = f"{_LETTER}{_WORD_TAIL}*(['`]{_LETTER}{_WORD_TAIL}*)*"
_UNKNOWN_WORD = f"({_LETTER}|')*{classes.UNKNOWN_LETTER}({_WORD_TAIL}|'{_LETTER})*".replace("|')*", f"|{_LETTER}')*")
_ENTITY = "&([a-zA-Z][a-zA-Z0-9]+|#[0-9]+|#[xX][0-9a-fA-F]+);"

_SEPARATED_DIGITS = f"[0-9]+([-.,:/'{classes.DASH}][0-9]+)*"
_DIGITS = f"(\\.?{_SEPARATED_DIGITS}|[0-9]{{1,3}}({_SPACE}[0-9]{{3}})+([.,][0-9]+)?)"
_TELEPHONE = f"(\\+[0-9]+|0[0-9]+|\\([0-9]{{2,5}}\\))({_SPACE}?\\([0-9]+\\))?(({_SPACE}|[-./])?[0-9]{{2,}})+"
_SIGN = f"[-+{classes.DASH}]?"
_CURRENCY = f"([A-Z]{{0,2}}[${classes.CURRENCY}])"
_UNIT_SYMBOLS = "[kmµ]?g|[kcmµn]?m[²]?|[mc]?[lL]|mph|km/h|m/s|[kKMGT]i?B|[kMG]?(Hz|W|Wh)|lbs?|oz|ft|kcal|°[CF]?"
_MERIDIEM = r"[ap]m|[AP]M|[ap]\.m\."
_UNIT = f"({_UNIT_SYMBOLS}|{_MERIDIEM})"

_NAME = f"({_ALPHANUMERIC}|[_-])+"
_IDENTIFIER = "[a-zA-Z_][a-zA-Z0-9_]*"
_URL_STOPS = f' {classes.NO_BREAK_SPACE}\t{_LINE_ENDS}<>"`()[]{VERBATIM_START}{VERBATIM_END}' + "".join(
    [classes.QUOTE, classes.FULL_STOP, classes.WIDE_COMMA, classes.OPENING_BRACKET, classes.CLOSING_BRACKET]
)
_URL_CHARACTER = f"[^{re.escape(_URL_STOPS)}]"
_URL_GROUP = f"[(\\[]{_URL_CHARACTER}*[)\\]]"
_URL_END = "[^" + re.escape(_URL_STOPS + ".,;:!?'*…" + classes.UNSPACED_LETTER + classes.SENTINEL) + "]"
_URL_TAIL = f"({_URL_CHARACTER}|{_URL_GROUP})*({_URL_END}|{_URL_GROUP})"
_URL_START = "[a-zA-Z][a-zA-Z0-9+.-]*://|www\\.|(mailto|tel|urn|data|magnet|doi|geo|sms|spotify):"
_PATH_START = "(~|\\.\\.?)?/[a-zA-Z_.~]|[A-Za-z]:[\\\\/]|\\\\\\\\"
_FILE_NAME = f"({_NAME}[/\\\\])*({_NAME}\\.)*({_ALPHANUMERIC}|_){_NAME}\\.[a-z][a-z0-9]{{1,4}}"
_BRACE_TEXT = f"[^{{}}{_LINE_ENDS}]*"
_PRINTF = f"%([0-9]+\\$|\\({_IDENTIFIER}\\))?[-+#0']?[0-9*]*(\\.[0-9*]+)?[lhzj]*[a-zA-Z@]"
_QUOTE = f"[\"'{classes.QUOTE}]"
_TAG_REST = f"[^<>\0{classes.ROW_START}]*"
_BLOCK_TAG_NAMES = "br|hr|p|div|li|[uod]l|d[dt]|t[dhr]|h[1-6]|table|title|option|blockquote|BR|P"
_LIST_MARKER = f"[-*+•>{classes.DASH}]|#+|>+|[0-9]{{1,3}}[.)]|[a-zA-Z]\\)|\\(([0-9]{{1,3}}|[a-z]|[ivx]+)\\)|\\[[ x]\\]"

# The longest match wins. Among matches of equal length, the first one in this list does.
TOKEN_PATTERNS = [
    TokenPattern(Kind.BREAK, f"[\0\n\r\t]{_SPACE}*(({_LIST_MARKER}){_SPACE}+)*"),
    TokenPattern(Kind.BREAK, f"{classes.ROW_START}|</?({_BLOCK_TAG_NAMES})([ /\n]{_TAG_REST})?>"),
    TokenPattern(Kind.BREAK, f"{_SPACE}+\\|{_SPACE}+"),
    TokenPattern(Kind.SPACE, f"{_SPACE}+"),
    TokenPattern(Kind.SENTINEL, classes.SENTINEL),
    TokenPattern(Kind.PROTECTED, f"{VERBATIM_START}[^\0{VERBATIM_END}{classes.ROW_START}]*{VERBATIM_END}"),
    TokenPattern(Kind.PROTECTED, f"{_UNKNOWN_WORD}((,? |-){_UNKNOWN_WORD})*", _WORD_END),
    TokenPattern(Kind.WORD, f"{_WORD}|{classes.UNSPACED_LETTER}{classes.COMBINING_MARK}*"),
    TokenPattern(Kind.QUANTITY, f"{_SIGN}({_CURRENCY}|[#§]){_SPACE}?{_SIGN}{_DIGITS}([kKmMB]|bn)?", _WORD_END),
    TokenPattern(Kind.QUANTITY, f"{_SIGN}{_DIGITS}{_SPACE}?({_CURRENCY}|%|{classes.FRACTION})", "0123456789"),
    TokenPattern(Kind.QUANTITY, f"{_SIGN}{_DIGITS}{_SPACE}?{_UNIT}", _WORD_END + "'"),
    TokenPattern(Kind.QUANTITY, classes.FRACTION),
    TokenPattern(Kind.NUMBER, f"{_SIGN}{_DIGITS}|{_TELEPHONE}", "0123456789"),
    TokenPattern(Kind.NUMBER, f"(({_LETTER}+-?)|{_SIGN}){_SEPARATED_DIGITS}({_LETTER}+({_SEPARATED_DIGITS})?)*"),
    TokenPattern(Kind.PROTECTED, f"({_URL_START}){_URL_TAIL}|({_PATH_START})({_URL_TAIL})?"),
    TokenPattern(Kind.PROTECTED, f"{_FILE_NAME}(/{_URL_TAIL})?", _WORD_END),
    TokenPattern(Kind.PROTECTED, f"({_ALPHANUMERIC}|[_+%-])({_ALPHANUMERIC}|[._+%'-])*@{_NAME}(\\.{_NAME})+"),
    TokenPattern(Kind.PROTECTED, f"``?`?[^`{_LINE_ENDS}]+``?`?|<(code|kbd|var|samp)>{_TAG_REST}</[a-z]+>"),
    TokenPattern(Kind.PROTECTED, f"[$#%]?\\{{{_BRACE_TEXT}\\}}"),
    TokenPattern(Kind.PROTECTED, f"{_PRINTF}|<{_PRINTF}>|{_QUOTE}({_PRINTF}|\\{{{_BRACE_TEXT}\\}}){_QUOTE}"),
    TokenPattern(Kind.PROTECTED, f"--[a-z]{_NAME}(={_NAME})?|-[a-zA-Z]", _WORD_END),
    # These take the hyphen of `plan-B` and `3-D`, which would otherwise start a command-line option.
    TokenPattern(Kind.WORD, f"{_WORD}-[a-zA-Z]", _WORD_END),
    TokenPattern(Kind.NUMBER, "[0-9]+-[a-zA-Z]", _WORD_END),
    TokenPattern(Kind.PROTECTED, f"%[0-9]+|%[A-Z_]{{2,}}%|\\[[A-Z][A-Z0-9_]+\\]|[$@#]{_IDENTIFIER}"),
    TokenPattern(Kind.PROTECTED, f":[a-z_]{{2,}}:?|[a-zA-Z0-9]+(_+[a-zA-Z0-9]+)+|{_IDENTIFIER}\\(\\)"),
    TokenPattern(Kind.PROTECTED, f"\\{{{_BRACE_TEXT}(\\{{{_BRACE_TEXT}\\}}{_BRACE_TEXT})+\\}}"),
    TokenPattern(Kind.PROTECTED, "[A-Z][a-zA-Z]+(\\+[a-zA-Z0-9]+)+"),  # a keyboard shortcut
    TokenPattern(Kind.PROTECTED, "v?[0-9]+\\.[0-9]+(\\.[0-9]+[-+][a-z]|-(rc|alpha|beta))[a-z0-9]*([-.+][a-z0-9]+)*"),
    TokenPattern(Kind.APOSTROPHE_ENTITY, "&(#0?39|#x27|apos|rsquo|#8217);"),
    TokenPattern(Kind.ENTITY, _ENTITY),
    TokenPattern(Kind.PROTECTED, f"{_LETTER}*(&[a-zA-Z](acute|grave|uml|circ|tilde|cedil|zlig);{_LETTER}*)+"),
    TokenPattern(Kind.EMPTY_TAG, f"<[a-zA-Z]{_TAG_REST}/>|<(img|input|wbr|!|\\?){_TAG_REST}>|\x1b\\[[0-9;]*m"),
    TokenPattern(Kind.PROTECTED, f"<({_URL_START}){_TAG_REST}>|<[^<>@ {_LINE_ENDS}]+@[^<> {_LINE_ENDS}]+>"),
    TokenPattern(Kind.OPENING_TAG, f"<[a-zA-Z0-9][a-zA-Z0-9:._-]*([ \n]{_TAG_REST})?>"),
    TokenPattern(Kind.CLOSING_TAG, f"</[a-zA-Z0-9:._-]* *>|\\]\\(({_URL_CHARACTER}|{_URL_GROUP})*\\)"),
    TokenPattern(Kind.OPENING_BRACKET, f"{_any_of(classes.OPENING_BRACKETS)}|!\\["),
    TokenPattern(Kind.CLOSING_BRACKET, _any_of(classes.CLOSING_BRACKETS)),
    TokenPattern(Kind.EMPHASIS, "\\*+|_+|~~"),
    TokenPattern(
        Kind.EMOJI, f"({classes.EMOJI}|[#*0-9{classes.SYMBOL}]{classes.JOINER})[{classes.EMOJI}{classes.JOINER}]*"
    ),
    TokenPattern(Kind.EMOJI, "[:;]-?[)(DP]", _WORD_END),
    TokenPattern(Kind.SYMBOL, f"{_any_of(classes.SYMBOLS + VERBATIM_START + VERBATIM_END)}|[-=]>|<[-=]|>=|\\+\\+"),
    TokenPattern(Kind.QUOTE, _QUOTE),
    TokenPattern(Kind.COMMA, f"[,{classes.WIDE_COMMA}]"),
    TokenPattern(Kind.CLAUSE_END, f"[;:{classes.DASH}]"),
    TokenPattern(Kind.PERIOD, "\\."),
    TokenPattern(Kind.ELLIPSIS, "[.…]+"),
    TokenPattern(Kind.EXCLAMATION, "[!?]+"),
    TokenPattern(Kind.FULL_STOP, f"{classes.FULL_STOP}+"),
]
