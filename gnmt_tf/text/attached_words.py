"""Gives a word after a quotation mark, a bracket or a dash the pieces that it has after a space.

`"We` is segmented as `"<B> We`. The marker BEGIN says that the next space is not in the text, so nothing is lost.
The patterns are valid in both Python and RE2.
"""

import re

from gnmt_tf.text.words import BEGIN

OPENING_MARKS = '"([{-¡¿«»‹›‘‚“”„–—'
APOSTROPHES = "'’"  # these open a word only after a space or an opening mark
# ASCII letters, and the two blocks whose UTF-8 lead bytes start mostly letters. The graph tests only that byte.
LETTER_RANGES = ("A", "Z"), ("a", "z"), ("\u00c0", "\u1fff"), ("\u3000", "\uffff")

_MARK = re.sub(r"[-\[]", r"\\\g<0>", OPENING_MARKS)
ATTACHED_WORD_PATTERN = f"([{_MARK}]|[ {_MARK}][{APOSTROPHES}])([{''.join(map('-'.join, LETTER_RANGES))}])"
ATTACHED_WORD_REPLACEMENT = f"\\1{BEGIN} \\2"
_ATTACHED_WORD = re.compile(ATTACHED_WORD_PATTERN)


def mark_attached_words(text: str) -> str:
    """`text` is normalized, with a space before its first word."""
    return _ATTACHED_WORD.sub(ATTACHED_WORD_REPLACEMENT, text)
