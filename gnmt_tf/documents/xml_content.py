"""The conversion between XML elements and parts."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lxml import etree

from gnmt_tf.documents.parts import Kind, Part


def iter_parts(
    element: Any, parse_text: Callable[[str], Iterable[Part]], make_code: Callable[[Any], Part | None]
) -> Iterator[Part]:
    """Yield the content of `element`. `make_code` returns None for a child whose content is to be translated."""
    yield from parse_text(element.text or "")
    for child in element:
        if not isinstance(child.tag, str):
            yield Part(Kind.PLACEHOLDER if child.tag is etree.Entity else Kind.ANCHOR, node=child)
        elif code := make_code(child):
            yield code
        else:
            is_segment = child.get("mtype") == "seg"  # XLIFF 1.2's segmentation
            yield Part(Kind.BOUNDARY if is_segment else Kind.OPENING, name=child.tag, node=_Start(child))
            yield from iter_parts(child, parse_text, make_code)
            yield Part(Kind.BOUNDARY if is_segment else Kind.CLOSING, name=child.tag, node=_END)
        yield from parse_text(child.tail or "")


def set_content(element: Any, parts: list[Part], escape: Callable[[str], str] = str) -> None:
    """Replace the content of `element` with `parts`."""
    old_children = list(element)
    element.text = None
    stack: list[Any] = [element]
    last_child = None
    for part in parts:
        if part.node is _END:
            last_child = stack.pop()
        elif isinstance(part.node, _Start):
            source = part.node.element
            stack.append(etree.SubElement(stack[-1], source.tag, source.attrib, source.nsmap))
            last_child = None
        elif part.node is not None:
            last_child = copy.deepcopy(part.node)
            last_child.tail = None
            stack[-1].append(last_child)
        elif last_child is not None:
            last_child.tail = (last_child.tail or "") + escape(part.text)
        else:
            stack[-1].text = (stack[-1].text or "") + escape(part.text)
    for child in old_children:
        element.remove(child)


class _Start:
    """The start tag of `element`, whose content is in the following parts."""

    def __init__(self, element: Any) -> None:
        self.element = element


_END = object()
