"""The lexical grammar of the text rules: regular expressions over the classes of `character_classes`."""

import re
import string
from enum import IntEnum, auto
from typing import NamedTuple

from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.special_tokens import VERBATIM_END, VERBATIM_START


class Kind(IntEnum):
    PUNCTUATION = 0
    BREAK = auto()  # a line break, a tab, ` | ` or a block tag, with the indentation and list markers after it
    SPACE = auto()
    WORD = auto()
    NUMBER = auto()  # well-formed, so its separators can be converted
    QUANTITY = auto()  # a well-formed number with a currency sign or a unit symbol
    LITERAL_NUMBER = auto()  # any other digits with separators: a date, a time, a version or a telephone number
    PROTECTED = auto()  # functions as a noun, and is copied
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


NUMBER_KINDS = Kind.NUMBER, Kind.QUANTITY, Kind.LITERAL_NUMBER
CONTENT_KINDS = Kind.WORD, Kind.PROTECTED, *NUMBER_KINDS
TAG_KINDS = Kind.OPENING_TAG, Kind.CLOSING_TAG, Kind.EMPTY_TAG


class TokenPattern(NamedTuple):
    kind: Kind | None  # None rejects the later patterns' matches of this length, so that shorter tokens are taken
    regex: str
    excluded_next: str = ""  # classes that may not follow a match


def _any_of(characters: str) -> str:
    return f"[{re.escape(characters)}]"


def _none_of(characters: str) -> str:
    return f"[^{re.escape(characters)}]"


def _exclude_all_but(name: str) -> str:
    return "".join(classes.CLASSES).replace(name, "")


_UPPER, _LOWER, _LETTER = map(_any_of, (classes.UPPERCASE_LETTERS, classes.LOWERCASE_LETTERS, classes.LETTERS))
_MARK, _SPACE = _any_of(classes.COMBINING_MARK + classes.JOINER), _any_of(classes.SPACES)
_LINE_ENDS = "\0\n\r"
_WORD_END = classes.WORD_CHARACTERS

# An ordinary word is in lower case, capitalized, in capitals, or of a script without case.
_CASELESS_WORD = f"{classes.CASELESS}({classes.CASELESS}|{_MARK})*"
_CASED_WORD = f"({_UPPER}{_MARK}*{_UPPER}({_UPPER}|{_MARK})*s?|({_UPPER}|{_LOWER})({_LOWER}|{_MARK})*)"
_SIMPLE_WORD = f"({_CASED_WORD}({_CASELESS_WORD})?|{_CASELESS_WORD})"
_WORD = f"{_SIMPLE_WORD}(['`]{_SIMPLE_WORD})*"
_UNKNOWN_WORD = f"({_LETTER}'?)*{classes.UNKNOWN_LETTER}({_MARK}|'?{_LETTER})*"
_ENTITY_NAME = "&([a-zA-Z][a-zA-Z0-9]+|#[0-9]+|#[xX][0-9a-fA-F]+)"
_BRACE_TEXT = f"[^{{}}{_LINE_ENDS}]*"

# Between digits, the class "." is the source language's decimal separator, and "," its group separator.
_DECIMAL = f"([1-9][0-9]{{0,2}}((,[0-9]{{3}})+|({_SPACE}[0-9]{{3}})+)|0|[1-9][0-9]*)(\\.[0-9]+)?"
_SIGN = f"[-+{classes.DASH}]?"
_NUMBER = f"{_SIGN}{_DECIMAL}([-{classes.DASH}]{_DECIMAL})?"
_DIGIT_GROUPS = f"\\.?[0-9]+([-.,:/'{classes.DASH}][0-9]+)*"
_TELEPHONE = f"(\\+[0-9]+|0[0-9]+|\\([0-9]{{2,5}}\\))({_SPACE}?\\([0-9]+\\))?(({_SPACE}|[-./])?[0-9]{{2,}})+"
_NUMBER_SUFFIX = f"(st|nd|rd|th|er|re|e|{classes.LOWERCASE}me|['-]{_LOWER}+|{_CASELESS_WORD})"
_CURRENCY = f"([A-Z]{{0,2}}[${classes.CURRENCY}]|EUR|USD|GBP|CHF|JPY)"
_MAGNITUDE = "([kKmMBx+]|bn)?"
_UNIT = (
    "([kmµ]?g|[kcdmµn]?m²?|[mcdh]?[lL]|[mµn]?s|[htKN]|min|[kmMG]?([AJVW]|[AW]h|Hz|Pa)|[kKMGT]i?[Bb](ps|it)?|dB|p[xt]"
    "|dpi|[rp]pm|fps|mph|lbs?|oz|ft|yd|tb?sp|k?cal|IU|hp|psi|m?mol|mmHg|°[CF]?)"
)
_RATE = f"(/{_LETTER}+)?"
_NAME = f"{_UPPER}{_LOWER}+"
_STREET_ADDRESS = (
    f"[0-9]+[a-zA-Z]? (({_NAME}|[0-9]+(st|nd|rd|th)) ){{1,2}}"
    "(St|Street|Rd|Road|Ave|Avenue|Blvd|Boulevard|Drive|Lane|Way|Place|Court|Square|Terrace)"
    f"|[0-9]+,? (rue|avenue|boulevard) (d[eu]s? )?(la )?{_NAME}|(Calle|Avenida|Rua|Via) {_NAME},? [0-9]+"
    f"|{_NAME}(stra(ss|[{classes.LOWERCASE}{classes.UNKNOWN_LETTER}])e|weg|platz) [0-9]+"
)

# A run is the text between spaces, without the punctuation, brackets and emphasis around it.
_DELIMITERS = f"{classes.SPACES}\t{_LINE_ENDS}<{VERBATIM_START}{VERBATIM_END}{classes.FULL_STOP}{classes.WIDE_COMMA}"
_DELIMITERS += classes.OPENING_BRACKETS + classes.CLOSING_BRACKETS
_URL_STOPS = _DELIMITERS + '"`' + classes.QUOTE
_RUN_STOPS = _URL_STOPS + "….•\x1b" + classes.DASH + classes.PUNCTUATION + classes.EMOJI + classes.UNSPACED_LETTER
_GROUP = f"[(\\[{{]({_none_of(_DELIMITERS)}|[(\\[{{]{_none_of(_DELIMITERS)}*[)\\]}}])*[)\\]}}]"
_RUN_EDGE = f"({_none_of(_RUN_STOPS + ",;:!?-'*~&")}|\\{{{_none_of(_DELIMITERS)}*\\}})"
_RUN_PREFIX = f"(--?|\\.\\.?|\\*\\.|[~:&])?{_RUN_EDGE}"
RUN = f"{_RUN_PREFIX}((\\.?\\.?{_none_of(_RUN_STOPS)}|{_GROUP})*(\\.?\\.?{_RUN_EDGE}|{_GROUP}))?"
# The runs that the model reads: words that are joined by punctuation, an entity or a placeholder.
_JOINER = f"([-,;!?]|{_ENTITY_NAME};|\\{{[a-zA-Z0-9_]*\\}}('s)?)"
ORDINARY_RUN = f"({_DECIMAL}{_NUMBER_SUFFIX}|{_WORD})({_JOINER}+{_WORD})*({_JOINER}*|\\(s\\))"

_URL_START = "[a-zA-Z][a-zA-Z0-9+.-]*://|www\\."
_URL_END = _none_of(_URL_STOPS + ".,;:!?'*…>" + classes.UNSPACED_LETTER)
_URL_TAIL = f"({_none_of(_URL_STOPS)}|{_GROUP})*({_URL_END}|{_GROUP})"
_TAG_REST = "[^<>\0]*"
_BLOCK_TAG_NAMES = "br|hr|p|div|li|[uod]l|d[dt]|t[dhr]|h[1-6]|table|title|option|blockquote|BR|P"
_LIST_MARKER = (
    f"[-*+•>{classes.DASH}]|#+|>+|([0-9]{{1,3}}|[ivx]{{1,4}})[.)]|[a-zA-Z]\\)"
    "|\\(([0-9]{1,3}|[a-z]|[ivx]+)\\)|\\[[ x]\\]"
)

# The longest match wins. Among matches of equal length, the first one in this list does.
TOKEN_PATTERNS = [
    TokenPattern(Kind.BREAK, f"[\0\n\r\t]{_SPACE}*(({_LIST_MARKER}){_SPACE}+)*"),
    TokenPattern(Kind.BREAK, f"</?({_BLOCK_TAG_NAMES})([ /\n]{_TAG_REST})?>|{_SPACE}+\\|{_SPACE}+"),
    TokenPattern(Kind.SPACE, f"{_SPACE}+"),
    TokenPattern(Kind.WORD, f"{_WORD}|{classes.UNSPACED_LETTER}{classes.COMBINING_MARK}*"),
    TokenPattern(Kind.WORD, "'([dmst]|re|ve|ll|em)", _WORD_END + "'"),  # as in tokenized text
    TokenPattern(None, "[12][0-9]{2}0s"),  # a decade, and not seconds
    TokenPattern(Kind.NUMBER, _NUMBER, string.digits),
    TokenPattern(Kind.QUANTITY, f"{_SIGN}{_CURRENCY}{_SPACE}?{_NUMBER}{_MAGNITUDE}{_RATE}", _WORD_END),
    TokenPattern(Kind.QUANTITY, f"[~<>{classes.SYMBOL}]?{_NUMBER}({_MAGNITUDE}|{_SPACE}?({_CURRENCY}|%))", _WORD_END),
    TokenPattern(Kind.QUANTITY, f"~?{_NUMBER}{_SPACE}?{_UNIT}{_RATE}", _WORD_END + "'-_"),
    TokenPattern(Kind.LITERAL_NUMBER, f"({_SIGN}|[#§]{_SPACE}?){_DIGIT_GROUPS}|{_TELEPHONE}", string.digits),
    TokenPattern(Kind.LITERAL_NUMBER, f"{_DIGIT_GROUPS}{_SPACE}?([ap]m|[AP]M|[ap]\\.m\\.)", _WORD_END),
    TokenPattern(Kind.LITERAL_NUMBER, f"([0-9]+{_SPACE}?)?{classes.FRACTION}|'[0-9]0s"),
    TokenPattern(Kind.APOSTROPHE_ENTITY, "&(#0?39|#x27|apos|rsquo|#8217);"),
    TokenPattern(Kind.ENTITY, f"{_ENTITY_NAME};"),
    # Spans that a run does not cover, since they may contain its delimiters.
    TokenPattern(Kind.PROTECTED, f"{VERBATIM_START}[^\0{VERBATIM_END}]*{VERBATIM_END}"),
    TokenPattern(Kind.PROTECTED, f"{_UNKNOWN_WORD}(,? {_UNKNOWN_WORD})*|{_STREET_ADDRESS}", _WORD_END),
    TokenPattern(Kind.PROTECTED, f"({_URL_START}){_URL_TAIL}|<({_URL_START}|%|[^<>@ {_LINE_ENDS}]+@){_TAG_REST}>"),
    TokenPattern(Kind.PROTECTED, f"``?`?[^`{_LINE_ENDS}]+``?`?|<(code|kbd|var|samp)>{_TAG_REST}</[a-z]+>"),
    TokenPattern(Kind.PROTECTED, f"[$#%]?\\{{{_BRACE_TEXT}(\\{{{_BRACE_TEXT}\\}}{_BRACE_TEXT})*\\}}"),
    TokenPattern(Kind.PROTECTED, f"\\[[A-Z][A-Z0-9_]+\\]|\\[\\[[^\\[\\]{_LINE_ENDS}]+\\]\\]"),
    TokenPattern(Kind.PROTECTED, f"{_LETTER}*(&[a-zA-Z](acute|grave|uml|circ|tilde|cedil|zlig);{_LETTER}*)+"),
    TokenPattern(Kind.EMPTY_TAG, f"<[a-zA-Z]{_TAG_REST}/>|<(img|input|wbr|!|\\?){_TAG_REST}>|\x1b\\[[0-9;]*m|\\(s\\)"),
    TokenPattern(Kind.OPENING_TAG, f"<[a-zA-Z0-9][a-zA-Z0-9:._-]*([ \n]{_TAG_REST})?>"),
    TokenPattern(Kind.CLOSING_TAG, f"</[a-zA-Z0-9:._-]* *>|\\]\\(({_none_of(_URL_STOPS)}|{_GROUP})*\\)"),
    TokenPattern(Kind.OPENING_BRACKET, f"{_any_of(classes.OPENING_BRACKETS)}|!\\["),
    TokenPattern(Kind.CLOSING_BRACKET, _any_of(classes.CLOSING_BRACKETS)),
    TokenPattern(Kind.EMPHASIS, "\\*+|_+|~~"),
    TokenPattern(
        Kind.EMOJI, f"({classes.EMOJI}|[#*0-9{classes.SYMBOL}]{classes.JOINER})[{classes.EMOJI}{classes.JOINER}]*"
    ),
    TokenPattern(Kind.EMOJI, "[:;]-?[)(DP]", _WORD_END),
    TokenPattern(Kind.SYMBOL, f"{_any_of(classes.SYMBOLS + VERBATIM_START + VERBATIM_END)}|[-=]>|<[-=]|>="),
    TokenPattern(Kind.QUOTE, f"[\"'{classes.QUOTE}]"),
    TokenPattern(Kind.PUNCTUATION, "/"),
    TokenPattern(Kind.COMMA, f"[,{classes.WIDE_COMMA}]"),
    TokenPattern(Kind.CLAUSE_END, f"[;:{classes.DASH}]"),
    TokenPattern(Kind.PERIOD, "\\."),
    TokenPattern(Kind.ELLIPSIS, "[.…]+|\\. \\.( \\.)+"),
    TokenPattern(Kind.EXCLAMATION, "[!?]+"),
    TokenPattern(Kind.FULL_STOP, f"{classes.FULL_STOP}+"),
    TokenPattern(None, ORDINARY_RUN),
    TokenPattern(None, f"({_ENTITY_NAME};|\\{{[a-zA-Z0-9_]*\\}})+(['-]?{_WORD})?"),
    TokenPattern(None, f"({_WORD}|{_ENTITY_NAME};)*{_ENTITY_NAME}", _exclude_all_but(";")),
    TokenPattern(None, f"{_LETTER}(\\.{_LETTER})+", _exclude_all_but(".")),  # initials, as in "e.g."
    TokenPattern(Kind.PROTECTED, RUN, _WORD_END),  # everything else is copied
]
