"""XLIFF 1.2 and 2.x files."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from gnmt_tf.documents.accelerators import AcceleratorSyntax
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import DEFAULT_SYNTAX
from gnmt_tf.documents.parts import Kind, Part
from gnmt_tf.documents.xml_content import iter_parts, set_content
from gnmt_tf.errors import UserError
from gnmt_tf.formats.inline_codes import CLOSING_NAMES, OPENING_NAMES, is_break
from gnmt_tf.formats.xliff import UNTRANSLATED_STATES, iter_segments
from gnmt_tf.formats.xml import XML_SPACE, get_inherited_attribute, get_local_name, parse_xml, serialize_xml

_CONTAINER_NAMES = {"g", "pc", "mrk"}


def translate_text(text: str, job: TranslationJob) -> str:
    root = parse_xml(text, job.name, "xliff")
    _set_target_language(root, job)
    segments = [segment for unit in root.iter("{*}trans-unit", "{*}unit") for segment in iter_segments(unit)]
    accelerators = AcceleratorSyntax.from_messages([source.text or "" for source, _, _ in segments])
    entries = []
    for source in (segment[0] for segment in segments if _needs_translation(*segment)):
        source = next(source.itersiblings("{*}seg-source"), source)
        parts, accelerator = accelerators.extract(list(_iter_source_parts(source)))
        entries.append((source, accelerator, job.add_passage(parts, DEFAULT_SYNTAX.postprocess)))
    job.translate_passages()
    for source, accelerator, passage in entries:
        if passage.is_translated:
            parts = passage.get_parts()
            set_content(_create_target(source), accelerator.insert_into(parts) if accelerator else parts)
    return serialize_xml(root, text)


def _set_target_language(root: Any, job: TranslationJob) -> None:
    is_version_2 = root.get("version", "").startswith("2")
    attribute = "trgLang" if is_version_2 else "target-language"
    for element in [root] if is_version_2 else root.iterchildren("{*}file"):
        if language := job.resolve_language(element.get(attribute)):
            element.set(attribute, language)
        elif is_version_2:
            raise UserError(f"{job.name} has no trgLang, which XLIFF 2 requires. Pass it, as in --language fr.")


def _needs_translation(source: Any, target: Any, state: str) -> bool:
    is_final = state in ("reviewed", "signed-off", "final") or source.getparent().get("approved") == "yes"
    if is_final or get_inherited_attribute(source, "translate") == "no":
        return False
    if target is None:
        return True
    # Some extractors initialize the target with a copy of the source.
    is_copy = state in UNTRANSLATED_STATES and _get_text(target) == _get_text(source)
    return is_copy or not (_get_text(target) or target.xpath(".//*[local-name() != 'mrk']"))


def _get_text(element: Any) -> str:
    return "".join(element.itertext()).strip()


def _iter_source_parts(source: Any) -> Iterator[Part]:
    is_white_space_preserved = get_inherited_attribute(source, XML_SPACE) == "preserve"

    def parse_text(text: str) -> list[Part]:
        # An indented continuation line is XML layout. Other newlines belong to the message.
        return DEFAULT_SYNTAX.parse(text if is_white_space_preserved else re.sub(r"(?<! ) *\n[ \t]+", " ", text))

    protected_name = None  # set between <sm translate="no"/> and its <em/>
    for part in iter_parts(source, parse_text, _make_code):
        if part.kind is Kind.OPENING and etree.iselement(part.node) and part.node.get("translate") == "no":
            protected_name = part.name
        elif part.kind is Kind.CLOSING and part.name == protected_name:
            protected_name = None
        elif protected_name and part.kind is Kind.TEXT:
            part.kind = Kind.PLACEHOLDER
        yield part


def _make_code(element: Any) -> Part | None:
    name = get_local_name(element)
    if name in _CONTAINER_NAMES and element.get("translate") != "no" and element.get("mtype") != "protected":
        return None
    code = Part(Kind.PLACEHOLDER, node=element, is_ordered=element.get("canReorder") in ("no", "firstNo"))
    identifier = element.get("id", "")
    if name in OPENING_NAMES | CLOSING_NAMES:
        code.kind = Kind.OPENING if name in OPENING_NAMES else Kind.CLOSING
        code.name = element.get("rid") or element.get("startRef") or identifier
    elif match := re.fullmatch(r"(START|CLOSE)_(\w+?)(?:_\d+)?", element.get("equiv") or identifier):  # Angular's tags
        code.kind, code.name = Kind.OPENING if match[1] == "START" else Kind.CLOSING, match[2]
    elif name == "it" or is_break(element):
        code.kind = Kind.BOUNDARY
    return code


def _create_target(source: Any) -> Any:
    """Return the <target> of `source`, marked as unreviewed. In XLIFF 2, the default state `initial` means that."""
    unit = source.getparent()
    target = unit.find("{*}target")
    if target is None:
        target = etree.SubElement(unit, etree.QName(etree.QName(source).namespace, "target"))
        previous = source.getprevious()
        indentation = (unit.text if previous is None else previous.tail) or ""
        target.tail, source.tail = source.tail, indentation if indentation.isspace() else None
        source.addnext(target)
        if white_space := source.get(XML_SPACE):
            target.set(XML_SPACE, white_space)
    if get_local_name(unit) == "trans-unit":
        target.set("state", "needs-review-translation")
        target.set("state-qualifier", "mt-suggestion")
    else:
        unit.set("state", "initial")
        unit.set("subState", "gnmt:machine-translated")
    return target
