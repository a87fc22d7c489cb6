"""SubRip and WebVTT subtitles. Cues that share a sentence are joined, and their translation is split again."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.parts import Kind, Part, get_group_kind, join_text, render_parts, split_text
from gnmt_tf.documents.segments import reject_added_characters
from gnmt_tf.formats.edits import apply_edits
from gnmt_tf.formats.subtitles import Cue, iter_cues

MAX_GAP_SECONDS = 3  # a sentence does not continue after a longer pause
MAX_JOINED_CUES = 12  # limits how far words can move in subtitles without punctuation
_SPEAKER = "(?:[-–—]|>>|&gt;&gt;)"
_CODE_PATTERN = re.compile(
    # A speaker's marker or voice tag, a karaoke timestamp, a SubStation override, a note symbol, or an empty line.
    rf"(?P<BOUNDARY>(?:\n|\\[Nn])(?=(?:<[^<>]*+>|\{{[^{{}}]*+\}}){{0,8}}{_SPEAKER})"
    rf"|(?:^|(?<=[\n>}}])|(?<=\\[Nn])){_SPEAKER} *+"
    r"|</?v\b[^<>]*+>|<\d[^<>]*+>|\{(?:\\(?![bius][01]\})|[A-Za-z]:)[^{}]*+\}|(?:(?<! ) ++)?[♪♫]++ *+|\n[ \t]*+\n\s*+)"
    r"|(?P<SOFT_BREAK>(?:(?<! ) ++)?(?:\n|\\[Nnh]) *+)"
    r"|(?P<OPENING><[a-zA-Z][^<>]*+>|\{[bius]\}|\{\\[bius]1\})|(?P<CLOSING></[^<>]*+>|\{/[bius]\}|\{\\[bius]0\})"
)
_ELLIPSIS = r"(?:\.\.\.|…)"
_SENTENCE_END_PATTERN = re.compile(r"""[.!?…。！？]["'”’»]*$""")


def translate_text(text: str, job: TranslationJob) -> str:
    is_webvtt = job.format == "vtt"
    escape: Callable[[str], str] = partial(html.escape, quote=False) if is_webvtt else str
    # SubRip has no escape syntax.
    postprocess = partial(reject_added_characters, characters="" if is_webvtt else "<>{}\\")
    cues = list(iter_cues(text, job.name, is_webvtt=is_webvtt))
    parsed_cues = [_parse_cue(cue.text, html.unescape if is_webvtt else str) for cue in cues]
    groups = []
    for indices in _group_cues(cues, [join_text(parts).strip() for parts in parsed_cues]):
        pieces = [_strip_styling(parsed_cues[index], is_continued=index < indices[-1]) for index in indices]
        prefixes, bodies, suffixes = zip(*pieces, strict=True)
        parts = [part for body in bodies for part in [Part(Kind.REQUIRED_BREAK, " "), *body]][1:]
        groups.append((indices, prefixes, suffixes, job.add_passage(parts, postprocess)))
    job.translate_passages()
    edits = []
    for indices, prefixes, suffixes, passage in groups:
        if any(segment.translation for segment in passage.segments):
            for index, *cue_pieces in zip(indices, prefixes, _split_cues(passage.get_parts()), suffixes, strict=True):
                cue = cues[index]
                edits.append((cue.offset, cue.offset + len(cue.text), render_parts(chain(*cue_pieces), escape)))
    return apply_edits(text, edits)


def _parse_cue(text: str, unescape: Callable[[str], str]) -> list[Part]:
    def make_code(match: re.Match[str]) -> Part:
        name = re.sub(r"(?s)^[<{][/\\]?([a-z]*).*", r"\1", match[0].lower())
        return Part(get_group_kind(match), markup=match[0], name=name)

    return list(split_text(text, _CODE_PATTERN, make_code, lambda raw: Part(Kind.TEXT, unescape(raw), raw)))


def _group_cues(cues: Sequence[Cue], texts: Sequence[str]) -> Iterator[range]:
    start = 0
    for end in range(1, len(cues) + 1):
        is_continued = (
            end < len(cues)
            and end - start < MAX_JOINED_CUES
            and cues[end - 1].start_seconds < cues[end].start_seconds <= cues[end - 1].end_seconds + MAX_GAP_SECONDS
            and _is_same_speaker(cues[end - 1].text, cues[end].text)
            and _is_same_sentence(texts[end - 1], texts[end])
        )
        if not is_continued:
            yield range(start, end)
            start = end


def _is_same_speaker(previous_text: str, text: str) -> bool:
    previous_voices, voices = (re.findall(r"<v\b[^<>]*>", cue_text) for cue_text in (previous_text, text))
    has_marker = re.match(rf"(?:<[^<>]*>|\{{[^{{}}]*\}})*(?:{_SPEAKER}|[♪♫])", text)
    return not has_marker and voices[:1] in ([], previous_voices[-1:])


def _is_same_sentence(previous_text: str, text: str) -> bool:
    if not (previous_text and text) or previous_text.endswith(("]", ")")) or text.startswith(("[", "(")):
        return False  # a description of a sound
    if previous_text.endswith(("...", "…")):
        return text.lstrip(".… ")[:1].islower()
    return not _SENTENCE_END_PATTERN.search(previous_text) or bool(re.search(r"\b(?:Mrs?|Ms|Dr)\.$", previous_text))


def _strip_styling(parts: list[Part], *, is_continued: bool) -> tuple[list[Part], list[Part], list[Part]]:
    """Split off the codes that apply to the whole cue, and the ellipses that link it to its neighbors.

    They stay in that cue, whichever words it receives.
    """
    closing_indices = {
        part.name: index for index, part in reversed(list(enumerate(parts))) if part.kind is Kind.CLOSING
    }
    start, end = 0, len(parts)
    while start < end:
        first, last = parts[start], parts[end - 1]
        if first.kind is Kind.BOUNDARY:
            start += 1
        elif last.kind is Kind.BOUNDARY:
            end -= 1
        elif first.kind is Kind.OPENING and closing_indices.get(first.name, end) >= end - 1:
            start += 1
            end -= last.kind is Kind.CLOSING and last.name == first.name
        else:
            break
    prefix, body, suffix = parts[:start], parts[start:end], parts[end:]
    if body and (match := re.match(rf"{_ELLIPSIS} *", body[0].text)):
        prefix, body[0] = [*prefix, Part(Kind.TEXT, match[0])], Part(Kind.TEXT, body[0].text[match.end() :])
    if body and is_continued and (match := re.search(rf" ?{_ELLIPSIS}$", body[-1].text)):
        body[-1], suffix = Part(Kind.TEXT, body[-1].text[: match.start()]), [Part(Kind.TEXT, match[0]), *suffix]
    return prefix, body, suffix


def _split_cues(parts: list[Part]) -> list[list[Part]]:
    """Split `parts` at the required breaks. A tag that spans one is closed before it and opened again after it."""
    closings = {part.name: (index, part) for index, part in enumerate(parts) if part.kind is Kind.CLOSING}
    cues: list[list[Part]] = [[]]
    open_tags: list[Part] = []
    for index, part in enumerate(parts):
        if part.kind is Kind.REQUIRED_BREAK:
            cues[-1] += [closings[tag.name][1] for tag in reversed(open_tags)]
            cues.append(open_tags.copy())
            continue
        cues[-1].append(part)
        if part.kind is Kind.OPENING and part.name in closings and closings[part.name][0] > index:
            open_tags.append(part)
        elif part.kind is Kind.CLOSING and open_tags:
            open_tags.pop()
    for index in range(1, len(cues)):
        if not join_text(cues[index]).strip():  # the translation has fewer words than cues
            cues[index] = cues[index - 1]
    return cues
