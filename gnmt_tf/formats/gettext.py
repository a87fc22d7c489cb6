"""gettext PO and MO files, parsed by polib. It would wrap every entry again, so edits are spliced into the source."""

import codecs
import gettext
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from gnmt_tf.errors import UserError
from gnmt_tf.formats.edits import Edit, apply_edits
from gnmt_tf.formats.entries import FUZZY, UNTRANSLATED, CatalogueEntry
from gnmt_tf.formats.streams import decode_bytes, read_bytes

CREDIT_MESSAGES = {"translator-credits", "translator_credits", "Your names", "Your emails"}  # GNOME and KDE
_PLURAL_SAMPLE_COUNT = 5  # selects the general plural form; 2 would select the dual in Arabic and Slovenian
_STRINGS = r'(?:\s*+"(?:[^"\\\n]++|\\.)*+")++'
_HEADER_PATTERN = re.compile(rf'(?m)^[ \t]*msgid(?:\s*+"")++\s*+(msgstr{_STRINGS})')
_TARGETS_PATTERN = re.compile(rf"(?m)^[ \t]*(msgstr(?:\[\d+\])?{_STRINGS}(?:\s*+msgstr\[\d+\]{_STRINGS})*+)")
# The flags of an entry, or else the offset at which gettext writes them.
_FLAGS_PATTERN = re.compile(r"(?m)^[ \t]*(#,)|^(?=[ \t]*(?:#\||msg))")
_CHARSET_PATTERN = re.compile(r"charset=([\w.:-]+)")
_ESCAPE_PATTERN = re.compile(r"((?:\\[0-3][0-7]{2}|\\[0-7]{1,2}|\\x[\da-fA-F]{2}|\\a)++)|\\.")
_COMMENT_PATTERN = re.compile(r'(?m)^[ \t]*#(?!, |~ +[m"]).*')


class _LineFeedText(str):
    def splitlines(self, keepends: Any = False) -> list[str]:  # polib would also split a string at U+2028
        return self.split("\n")


class PoFile:
    """The `entries` and the `header` of the decoded `text`. `serialize` changes only the entries that were edited."""

    def __init__(self, text: str, name: str) -> None:
        import polib

        charset = "utf-8"
        with suppress(UserError):  # `text` has been decoded, so --encoding has overridden an unknown charset
            charset = find_po_charset(text, name) or charset

        def decode_escape(match: re.Match[str]) -> str:  # polib has no numeric escapes, which denote bytes
            content = match[1] and match[1].encode().decode("unicode_escape").encode("latin-1")
            return polib.escape(content.decode(charset)) if content else match[0]

        with _report_syntax_errors(name):
            decoded_text = _ESCAPE_PATTERN.sub(decode_escape, text)
            # polib rejects a comment with no space after its marker.
            source = _COMMENT_PATTERN.sub("#", re.sub(r"(?m)^#,(?=\S)", "#, ", decoded_text))
            self.entries = polib.pofile(_LineFeedText(f"{source}\n"), encoding="utf-8")
        self.header: dict[str, str] = self.entries.metadata
        self._name = name
        self._text = text = text if charset == "utf-8" else decoded_text  # the output is UTF-8
        self._line_offsets = [0, 0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._edits: list[Edit] = []

    def update_header(self, fields: Mapping[str, str]) -> None:
        self.header |= fields
        targets = _format_field("msgstr", "".join(f"{name}: {value}\n" for name, value in self.header.items()))
        match = _HEADER_PATTERN.search(self._text)
        self._edits.insert(0, (*match.span(1), targets) if match else (0, 0, f'msgid ""\n{targets}\n\n'))

    def set_fuzzy_targets(self, entry: Any, targets: Sequence[str]) -> None:
        start = self._line_offsets[entry.linenum]
        flags, match = _FLAGS_PATTERN.search(self._text, start), _TARGETS_PATTERN.search(self._text, start)
        if not (flags and match):
            raise UserError(f"{self._name} has no valid msgstr for {entry.msgid[:80]!r}. Locate the error with msgfmt.")
        if not entry.fuzzy:
            self._edits.append((flags.end(), flags.end(), " fuzzy," if flags[1] else "#, fuzzy\n"))
        keywords = [f"msgstr[{index}]" for index in range(len(targets))] if entry.msgid_plural else ["msgstr"]
        self._edits.append((*match.span(1), "\n".join(map(_format_field, keywords, targets, strict=True))))

    def serialize(self) -> str:
        return apply_edits(self._text, self._edits)


def read_po_entries(path: Path, encoding: str | None) -> Iterator[CatalogueEntry]:
    content, name = read_bytes(path), str(path)
    text = decode_bytes(content, name, encoding or find_po_charset(content.decode("latin-1"), name))
    return iter_entries(PoFile(text if "\n" in text else text.replace("\r", "\n"), name).entries)


def read_mo_entries(path: Path, encoding: str | None) -> Iterator[CatalogueEntry]:
    """Return the entries of the MO file `path`, which defines its own `encoding`."""
    import polib

    content, name = read_bytes(path), str(path)
    with _report_syntax_errors(name):
        if not content.endswith(b"\0"):  # polib would return a truncated string
            raise ValueError("it is truncated, or not an MO file")
        charset = _parse_charset(polib.mofile(content, encoding="latin-1").metadata.get("Content-Type", ""), name)
        return iter_entries(polib.mofile(content, encoding=charset or "utf-8"))


def iter_entries(catalogue: Any) -> Iterator[CatalogueEntry]:
    """Yield the pairs of the polib file `catalogue`: one for each entry, and two for a plural entry."""
    header = catalogue.metadata
    languages = header.get("X-Source-Language") or None, header.get("Language") or None
    try:
        _, select_form = parse_plural_forms(header.get("Plural-Forms", ""))
        form_indices = [select_form(1), select_form(_PLURAL_SAMPLE_COUNT)]
    except ValueError, ZeroDivisionError:  # gettext also defaults to `n != 1` if the formula is absent or invalid
        form_indices = [0, 1]
    for entry in catalogue:
        targets = (
            [entry.msgstr_plural.get(index, "") for index in form_indices] if entry.msgid_plural else [entry.msgstr]
        )
        for source, target in zip([entry.msgid, entry.msgid_plural], targets, strict=False):
            yield CatalogueEntry(*languages, source, target, _get_skip_reason(entry, target))


def parse_plural_forms(field: str) -> tuple[int, Callable[[int], int]]:
    """Return the form count of a Plural-Forms `field`, and its function from a number to a form index."""
    if not (match := re.search(r"nplurals\s*=\s*([1-9]\d?)\s*;\s*plural\s*=([^;]+)", field)):
        raise ValueError(field)
    return int(match[1]), gettext.c2py(match[2])


def find_po_charset(text: str, name: str) -> str | None:
    header = _HEADER_PATTERN.search(text.replace("\r", "\n"))
    return header and _parse_charset(re.sub(r'"\s*"', "", header[1]), name)


def _parse_charset(header: str, name: str) -> str | None:
    match = _CHARSET_PATTERN.search(header)
    if match is None or match[1] == "CHARSET":  # the template's placeholder
        return None
    try:
        return codecs.lookup(match[1]).name
    except LookupError:
        raise UserError(f"{name} declares the unknown charset {match[1]!r}. Correct it, or pass --encoding.") from None


@contextmanager
def _report_syntax_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # polib raises OSError, ValueError, UnicodeError and struct.error
        raise UserError(
            f"{name} cannot be parsed as a gettext catalogue: {str(error)[:200].strip(' .!')}. "
            "Locate the error with msgfmt or msgunfmt."
        ) from None


def _format_field(keyword: str, value: str) -> str:
    import polib

    lines = [polib.escape(line) for line in re.findall(r".*\n|.+", value)]
    return f"{keyword} " + "\n".join(f'"{line}"' for line in (lines if len(lines) == 1 else ["", *lines]))


def _get_skip_reason(entry: Any, target: str) -> str | None:
    if entry.obsolete:
        return "obsolete entries"
    if not target.strip():
        return UNTRANSLATED
    if "fuzzy" in getattr(entry, "flags", ()):
        return FUZZY
    return "translator credits" if entry.msgid in CREDIT_MESSAGES else None
