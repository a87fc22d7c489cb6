"""XML, parsed whole or incrementally by lxml. No DTD is loaded and no entity is expanded."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from gnmt_tf.errors import UserError
from gnmt_tf.formats.streams import BLOCK_BYTES, decode_stream, open_binary

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": False, "load_dtd": False, "no_network": True}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def parse_xml(text: str, name: str, root_name: str) -> Any:
    """Return the root element of `text`. Entity references remain references."""
    from lxml import etree

    with _report_syntax_errors(name):
        root = etree.fromstring(text.encode(), etree.XMLParser(encoding="utf-8", strip_cdata=False, **_PARSER_OPTIONS))
    if get_local_name(root) != root_name:
        raise UserError(
            f"{name} has the root element <{get_local_name(root)}>, not <{root_name}>. Pass --format xliff for "
            "<xliff>, --format android for <resources>, --format html for <html>, or --format text for plain lines."
        )
    return root


def serialize_xml(root: Any, source: str) -> str:
    """Return the document of `root`, with an XML declaration and a final newline if the text `source` has them."""
    from lxml import etree

    if root.getroottree().docinfo.doctype:
        nodes = [root.getroottree()]
    else:  # lxml would write top-level comments with no newline between them
        nodes = [*reversed(list(root.itersiblings(preceding=True))), root, *root.itersiblings()]
    lines = [etree.tostring(node, encoding="unicode") for node in nodes]
    if re.match(r"<\?xml\s", source):
        lines.insert(0, _DECLARATION)
    return "\n".join(lines) + "\n" * source.endswith("\n")


def iter_elements(path: Path, encoding: str | None, root_name: str, names: Sequence[str]) -> Iterator[Any]:
    """Yield each complete element with one of the local `names`, then free it. Its ancestors keep their attributes."""
    from lxml import etree

    parser: Any = etree.XMLPullParser(
        events=("start", "end"),
        tag=[f"{{*}}{name}" for name in (root_name, *names)],
        encoding="utf-8" if encoding else None,
        remove_comments=True,
        remove_pis=True,
        **_PARSER_OPTIONS,
    )
    has_root = False
    blocks: Iterator[bytes]
    with open_binary(path) as file, _report_syntax_errors(str(path)):
        if encoding:
            blocks = (text.encode() for text in decode_stream(file, str(path), encoding))
        else:
            blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
        for block in chain(blocks, [None]):
            parser.close() if block is None else parser.feed(block)
            for event, element in parser.read_events():
                if get_local_name(element) == root_name:
                    has_root = True
                    _reject_entity_declarations(path, element)
                elif event == "end" and has_root:
                    yield element
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
    if not has_root:
        raise UserError(
            f"{path} is XML, but not {root_name.upper()}: it has no <{root_name}> element. "
            "TMX needs the suffix .tmx, and XLIFF needs .xlf."
        )


def get_local_name(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def get_inherited_attribute(element: Any, *names: str) -> str | None:
    values = (ancestor.get(name) for ancestor in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


@contextmanager
def _report_syntax_errors(name: str) -> Iterator[None]:
    from lxml import etree

    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? (?:use|try) XML_PARSE_HUGE.*|, line \d+, column \d+$", "", error.msg, flags=re.DOTALL)
        remedy = "Pass its encoding with --encoding." if "encoding" in cause else "Repair it, or export it again."
        raise UserError(
            f"{name}, line {error.lineno or 1}, cannot be parsed as XML: {cause.strip()}. {remedy}"
        ) from None


def _reject_entity_declarations(path: Path, root: Any) -> None:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise UserError(f"{path} declares entities. Replace their references with text, and remove the DOCTYPE.")
