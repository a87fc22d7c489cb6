"""The units, segments and states of XLIFF 1.2 and 2.x files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gnmt_tf.formats.entries import FUZZY, UNTRANSLATED, CatalogueEntry
from gnmt_tf.formats.inline_codes import extract_text
from gnmt_tf.formats.xml import XML_LANG, get_inherited_attribute, iter_elements

UNTRANSLATED_STATES = {"new", "needs-translation", "initial"}


def read_xliff_entries(path: Path, encoding: str | None) -> Iterator[CatalogueEntry]:
    for unit in iter_elements(path, encoding, "xliff", ["trans-unit", "unit"]):
        source_language = get_inherited_attribute(unit, "source-language", "srcLang")
        target_language = get_inherited_attribute(unit, "target-language", "trgLang")
        original_data = {data.get("id"): data.text or "" for data in unit.iterfind("{*}originalData/{*}data")}
        for segment_source, segment_target, state in iter_segments(unit):
            for source_element, target_element in _pair_marked_segments(unit, segment_source, segment_target):
                source, target = extract_text(path, source_element, original_data), ""
                if target_element is not None:
                    target = extract_text(path, target_element, original_data)
                    target_language = target_language or target_element.get(XML_LANG)
                skip_reason = get_skip_reason(unit, target, state)
                yield CatalogueEntry(source_language, target_language, source, target, skip_reason)


def iter_segments(unit: Any) -> Iterator[tuple[Any, Any, str]]:
    """Yield the <source>, the <target> or None, and the state of each segment. An XLIFF 1.2 `unit` is one segment."""
    for segment in unit.findall("{*}segment") or [unit]:
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if source is not None and unit.get("restype") != "x-gettext-domain-header":
            yield source, target, segment.get("state", "" if target is None else target.get("state", ""))


def get_skip_reason(unit: Any, target: str, state: str) -> str | None:
    """Return why `target` is not a finished translation, or None if it is one."""
    if get_inherited_attribute(unit, "translate") == "no":
        return 'entries with translate="no"'
    if not target.strip() or state in UNTRANSLATED_STATES:
        return UNTRANSLATED
    return FUZZY if state.startswith("needs-") else None  # needs-review-translation, needs-adaptation, …


def _pair_marked_segments(unit: Any, source: Any, target: Any) -> list[tuple[Any, Any]]:
    """Return the pairs of XLIFF 1.2's segment markers, or else `source` and `target`."""
    markers = [] if target is None else target.findall(".//{*}mrk[@mtype='seg']")
    targets = {marker.get("mid"): marker for marker in markers}
    sources = unit.findall("{*}seg-source//{*}mrk[@mtype='seg']") if targets else []
    return [(marker, targets.get(marker.get("mid"))) for marker in sources] or [(source, target)]
