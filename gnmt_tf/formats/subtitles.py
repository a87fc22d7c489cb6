"""SubRip and WebVTT files. A cue has the offsets of its text, so that everything else can be reproduced."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gnmt_tf.errors import UserError

_TIME = r"(?:(\d{1,6}):)?(\d{1,3}):(\d{1,3})(?:[.,:，](\d{0,9}))?"
_TIMING_PATTERN = re.compile(rf"[ \t]*{_TIME} *-[ -] *> *{_TIME}(?:\s.*)?")
# Each match is a timing line. In SubRip it includes the cue's number, and an arrow after a word is text.
_SUBRIP_PATTERN = re.compile(r"(?m)^(?:[ \t\ufeff]*+\d++[ \t]*+\n\s*+)?(?P<timing>[ \t]*+-?\d++:.*-[ -] *+>.*)\n?")
_WEBVTT_PATTERN = re.compile(r"(?m)^(?P<timing>.*-->.*)\n?")


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str
    offset: int  # of `text` in the file


def iter_cues(text: str, name: str, *, is_webvtt: bool) -> Iterator[Cue]:
    matches = list((_WEBVTT_PATTERN if is_webvtt else _SUBRIP_PATTERN).finditer(text))
    problem = f"{name} cannot be parsed as {'WebVTT' if is_webvtt else 'SubRip'}"
    if not (text.lstrip().startswith("WEBVTT") if is_webvtt else matches or not text.strip()):
        raise UserError(f"{problem}: it has no {'WEBVTT header' if is_webvtt else 'cue'}. Repair it.")
    for match, end in zip(matches, [*(match.start() for match in matches[1:]), len(text)], strict=False):
        if not (timing := _TIMING_PATTERN.fullmatch(match["timing"])):
            line_number = text.count("\n", 0, match.start("timing")) + 1
            raise UserError(f"{problem}: line {line_number} has the invalid times {match['timing'][:80]!r}. Repair it.")
        content = text[match.end() : end]
        if is_webvtt:  # an empty line ends the cue, and a comment or the next cue's identifier can follow
            content = re.split(r"^\n|\n[ \t]*\n", content, maxsplit=1)[0]
        times = timing.groups("0")
        yield Cue(_parse_time(*times[:4]), _parse_time(*times[4:]), content.rstrip(), match.end())


def _parse_time(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
