"""Distributes a source's line and cue breaks over its translation, in proportion to their offsets."""

import re
from bisect import bisect_left

BREAK_PATTERN = re.compile(r"(<[sr]\d+/>)")  # an encoded soft break or required break
_SPACE_PATTERN = re.compile(" +")
_SPACE_OR_IDEOGRAPH_PATTERN = re.compile(" +|(?<=[\u3001-\u9fff，！？])(?=[\u3041-\u9fff])")
_PUNCTUATION = tuple(".,;:!?…、。，！？")
_PUNCTUATION_BONUS = 12  # characters by which a break moves to follow punctuation, if it does so in the source
_WINDOW_SIZE = 4  # candidates on each side of the proportional offset


def restore_breaks(source: str, translation: str) -> str:
    """Return `translation` with spaces replaced by the encoded breaks of `source`.

    If it has too few spaces, soft breaks are dropped, and the remaining required breaks are appended.
    """
    fields = BREAK_PATTERN.split(source)
    if len(fields) == 1:
        return translation
    scale = len(translation) / len(" ".join(fields[::2]))
    breaks, offset = [], -1
    for line, code in zip(fields[::2], fields[1::2], strict=False):
        offset += len(line) + 1
        breaks.append((code, offset * scale, line.endswith(_PUNCTUATION)))
    required_breaks = [entry for entry in breaks if entry[0].startswith("<r")]
    pattern = _SPACE_OR_IDEOGRAPH_PATTERN if required_breaks else _SPACE_PATTERN
    spans = [match.span() for match in pattern.finditer(translation)]
    if len(spans) < len(breaks):
        breaks = required_breaks or breaks[: len(spans)]

    pieces, offset, first_index = [], 0, 0
    for break_index, (code, target, follows_punctuation) in enumerate(breaks[: len(spans)]):
        last_index = max(len(spans) - len(breaks) + break_index, first_index)  # reserves a span for each later break
        center = min(max(bisect_left(spans, (target,)), first_index), last_index)
        bonus = _PUNCTUATION_BONUS * follows_punctuation
        _, index = min(
            (abs(spans[index][0] - target) - bonus * translation.endswith(_PUNCTUATION, 0, spans[index][0]), index)
            for index in range(max(center - _WINDOW_SIZE, first_index), min(center + _WINDOW_SIZE, last_index) + 1)
        )
        pieces += [translation[offset : spans[index][0]], code]
        offset, first_index = spans[index][1], index + 1
    return "".join([*pieces, translation[offset:], *(code for code, _, _ in breaks[len(spans) :])])
