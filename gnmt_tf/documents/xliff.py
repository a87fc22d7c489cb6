"""XLIFF 1.2 and 2.x files."""

import re
from itertools import groupby
from typing import Any

from lxml import etree

from gnmt_tf.documents.accelerators import AcceleratorSyntax
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import Message
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.documents.segments import has_letters
from gnmt_tf.documents.xml_content import Tag, iter_parts, set_content
from gnmt_tf.errors import UserError
from gnmt_tf.formats.inline_codes import CLOSING_NAMES, OPENING_NAMES, is_break, render_code
from gnmt_tf.formats.xliff import UNTRANSLATED_STATES, get_skip_reason, iter_segments
from gnmt_tf.formats.xml import XML_SPACE, get_inherited_attribute, get_local_name, parse_xml, serialize_xml

_CONTAINER_NAMES = {"g", "pc", "mrk"}


def translate_text(text: str, job: TranslationJob) -> str:
    root = parse_xml(text, job.name, "xliff")
    _set_target_language(root, job)
    units = list(root.iter("{*}trans-unit", "{*}unit"))
    accelerators = AcceleratorSyntax.from_messages([unit.findtext(".//{*}source", "") for unit in units])
    pairs, sources, is_template = [], {}, _is_template(units)
    for unit in units:
        contents = _parse_contents(unit, "{*}source", "{*}seg-source")
        targets = _parse_contents(unit, "{*}target")
        for source, target, declared_state in iter_segments(unit):
            state = declared_state or "new" * is_template
            content_element = next(source.itersiblings("{*}seg-source"), source)
            parts, target_text = contents[content_element], render_parts(targets.get(target, []))
            if not get_skip_reason(unit, target_text, state):
                pairs.append((render_parts(parts), target_text))
            is_enabled = get_inherited_attribute(source, "translate") != "no" or has_letters(parts)
            if is_enabled and _needs_translation(source, target, state):
                sources[content_element] = parts
    job.add_memory(pairs)
    messages = {source: Message(parts, job, accelerators=accelerators) for source, parts in sources.items()}
    job.translate_passages()
    for source, message in messages.items():
        if not message.is_translated:
            continue
        parts = message.get_parts()
        node_counts = [sum(part.node is not None for part in content) for content in (parts, sources[source])]
        if root.get("version", "").startswith("2") and node_counts[0] != node_counts[1]:
            job.add_unparsed(render_parts(sources[source]), "XLIFF 2 cannot repeat an inline code in each branch")
        else:
            set_content(_create_target(source), parts)
    return serialize_xml(root, text)


def _set_target_language(root: Any, job: TranslationJob) -> None:
    is_version_2 = root.get("version", "").startswith("2")
    attribute = "trgLang" if is_version_2 else "target-language"
    declared_languages = set()
    for element in [root] if is_version_2 else root.iterchildren("{*}file"):
        if language := job.resolve_language(element.get(attribute)):
            element.set(attribute, language)
            declared_languages.add(language)
        elif is_version_2:
            raise UserError(f"{job.name} has no trgLang, which XLIFF 2 requires. Pass it, as in --language fr.")
    if len({language.lower().replace("_", "-").partition("-")[0] for language in declared_languages}) > 1:
        raise UserError(
            f"{job.name} has the target languages {', '.join(sorted(declared_languages))}. Split it by language."
        )
    job.language = min(declared_languages, default=job.language)


def _is_template(units: list[Any]) -> bool:
    """Test whether `units` have several targets, all copies of their sources, as some exporters write them."""
    segments = (segment for unit in units for segment in iter_segments(unit))
    texts = [(_get_text(source), _get_text(target)) for source, target, _ in segments if target is not None]
    return len(texts) > 1 and all(source == target for source, target in texts)


def _needs_translation(source: Any, target: Any, state: str) -> bool:
    if state in ("translated", "reviewed", "signed-off", "final") and target is not None:  # it may be empty on purpose
        return False
    if source.getparent().get("approved") == "yes":
        return False
    if target is None:
        return True
    # Some extractors initialize the target with a copy of the source.
    is_copy = state in UNTRANSLATED_STATES and _get_text(target) == _get_text(source)
    return is_copy or not (_get_text(target) or target.xpath(".//*[local-name() != 'mrk']"))


def _get_text(element: Any) -> str:
    return "".join(element.itertext()).strip()


def _parse_contents(unit: Any, *tags: str) -> dict[Any, list[Part]]:
    """Return the parts of each element of `unit` with one of `tags`. A marker's `translate` can span segments."""
    is_unit_enabled = get_inherited_attribute(unit, "translate") != "no"
    markers: dict[str, bool] = {}  # whether each open marker enables translation, the innermost last
    contents: dict[Any, list[Part]] = {}
    for element in unit.iter(*tags):
        if get_local_name(element.getparent()) not in ("trans-unit", "segment", "ignorable"):
            continue
        is_preserved = get_inherited_attribute(element, XML_SPACE) == "preserve"
        is_order_fixed = bool(element.xpath(".//*[@canReorder='no' or @canReorder='firstNo']"))
        states = []
        for part in iter_parts(element, str if is_preserved else _join_lines, _make_code):
            was_enabled = next(reversed(markers.values()), is_unit_enabled)
            node = part.node.element if isinstance(part.node, Tag) else part.node
            if part.kind is Kind.OPENING and node.get("translate"):
                markers[part.name] = node.get("translate") != "no"
            elif part.kind is Kind.CLOSING:
                markers.pop(part.name, None)
            part.is_ordered = is_order_fixed
            states.append((was_enabled and next(reversed(markers.values()), is_unit_enabled), part))
        contents[element] = []
        for is_enabled, group in groupby(states, lambda state: state[0]):
            parts = [part for _, part in group]
            if not is_enabled:  # one code, so that no word moves into it; it cannot move if it has a container's tag
                kind = Kind.BOUNDARY if any(isinstance(part.node, Tag) for part in parts) else Kind.PLACEHOLDER
                parts = [Part(kind, render_parts(parts), node=parts, is_ordered=is_order_fixed)]
            contents[element] += parts
    return contents


def _join_lines(text: str) -> str:
    """An indented continuation line is XML layout. Other newlines belong to the message."""
    return re.sub(r"(?<! ) *+\n[ \t]+", " ", text)


def _make_code(element: Any) -> Part | None:
    name = get_local_name(element)
    is_protected = element.get("translate") == "no" or element.get("mtype") == "protected"
    if name in _CONTAINER_NAMES and (not is_protected or element.find(".//*[@translate='yes']") is not None):
        return None
    code = Part(Kind.PLACEHOLDER, _get_text(element) if is_protected else render_code(element, {}), node=element)
    identifier = element.get("id", "")
    if name in OPENING_NAMES | CLOSING_NAMES:
        code.kind = Kind.OPENING if name in OPENING_NAMES else Kind.CLOSING
        code.name = element.get("rid") or element.get("startRef") or identifier
    elif match := re.fullmatch(r"(START|CLOSE)_(\w+?)(?:_\d+)?", element.get("equiv") or identifier):  # Angular's tags
        code.kind, code.name = Kind.OPENING if match[1] == "START" else Kind.CLOSING, match[2]
    elif name == "it" or is_break(element):
        code.kind = Kind.BOUNDARY
    if code.kind is not Kind.PLACEHOLDER or not code.text.strip():
        code.text = f"<{name}{code.name or identifier}/>"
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
