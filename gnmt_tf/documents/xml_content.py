"""The conversion between XML elements and parts. A node's part has a label as its text, for the memory and reports."""

import copy
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from lxml import etree

from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.formats.xml import get_local_name


class Tag(NamedTuple):
    """The start tag or the end tag of `element`, whose content is in the parts between them."""

    element: Any
    is_start: bool


def iter_parts(
    element: Any, decode_text: Callable[[str], str], make_code: Callable[[Any], Part | None]
) -> Iterator[Part]:
    """Yield the content of `element`. `make_code` returns None for a child whose content is to be translated."""
    yield Part(Kind.TEXT, decode_text(element.text or ""))
    for child in element:
        if child.tag is etree.Entity:
            yield Part(Kind.PLACEHOLDER, child.text, node=child)
        elif not isinstance(child.tag, str):
            yield Part(Kind.ANCHOR, node=child)
        elif code := make_code(child):
            yield code
        else:
            is_segment = child.get("mtype") == "seg"  # XLIFF 1.2's segmentation
            label = get_local_name(child) + child.get("id", child.get("mid", ""))
            yield Part(Kind.BOUNDARY if is_segment else Kind.OPENING, f"<{label}>", name=label, node=Tag(child, True))
            yield from iter_parts(child, decode_text, make_code)
            yield Part(Kind.BOUNDARY if is_segment else Kind.CLOSING, f"</{label}>", name=label, node=Tag(child, False))
        yield Part(Kind.TEXT, decode_text(child.tail or ""))


def set_content(element: Any, parts: list[Part]) -> None:
    """Replace the content of `element` with `parts`."""
    old_children = list(element)
    element.text = None
    stack: list[Any] = [element]
    last_child = None
    parts = [item for part in parts for item in (part.node if isinstance(part.node, list) else [part])]
    for is_text, group in groupby(parts, lambda part: part.node is None):
        run = list(group)
        for part in [Part(Kind.TEXT, render_parts(run))] if is_text else run:
            if part.node is None:
                set_text_after(stack[-1], last_child, part.text or None)
            elif not isinstance(part.node, Tag):
                last_child = copy.deepcopy(part.node)
                last_child.tail = None
                stack[-1].append(last_child)
            elif part.node.is_start:
                source = part.node.element
                stack.append(etree.SubElement(stack[-1], source.tag, source.attrib, source.nsmap))
                last_child = None
            else:
                last_child = stack.pop()
    for child in old_children:
        element.remove(child)


def set_text_after(parent: Any, child: Any, text: str | None) -> None:
    """Set the text that follows `child`, or that precedes all children of `parent` if `child` is None."""
    if child is None:
        parent.text = text
    else:
        child.tail = text
