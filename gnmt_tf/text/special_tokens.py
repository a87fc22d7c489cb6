"""Ids with a fixed meaning.

Ids 0 to 255 are the single bytes. A model's input holds no control character from the user's text, so these bytes
can be special tokens. The word marker is the space itself.
"""

BYTES = 256
PAD = 0  # also the decoder's first input
END = ord("\n")
SPACE = ord(" ")
SENTINELS = "\x01\x02\x03\x04\x05\x06\x07\x08"  # each stands for a protected span, which the model copies
VERBATIM_START, VERBATIM_END = "\x0e", "\x0f"  # input between them is a protected span
