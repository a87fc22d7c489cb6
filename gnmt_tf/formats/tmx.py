"""TMX translation memories."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import Record
from gnmt_tf.formats.inline_codes import extract_text
from gnmt_tf.formats.xml import XML_LANG, get_local_name, iter_elements


def iter_units(path: Path, encoding: str | None, source_language_counts: Counter[str]) -> Iterator[Record]:
    """Yield the variants of each unit, and count its effective `srclang` in `source_language_counts`."""
    default_source_language = ""
    for element in iter_elements(path, encoding, "tmx", ["header", "tu"]):
        if get_local_name(element) == "header":
            default_source_language = element.get("srclang", "")
            continue
        source_language_counts[element.get("srclang", default_source_language)] += 1
        record = []
        for variant in element.iterchildren("{*}tuv"):
            language = variant.get(XML_LANG) or variant.get("lang")  # `lang` precedes TMX 1.3
            if not language:
                raise UserError(f"{path}, line {variant.sourceline}, has a <tuv> with no xml:lang. Add the attribute.")
            name = language.strip().lower().replace("_", "-")
            record += [(name, extract_text(path, segment)) for segment in variant.iterchildren("{*}seg")]
        yield record
