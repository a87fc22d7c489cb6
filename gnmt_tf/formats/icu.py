"""The selectors of ICU's and Java's MessageFormat: `plural`, `selectordinal`, `select` and `choice`."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from gnmt_tf.limits import MAX_NESTING

SELECTOR_PATTERN = re.compile(
    r"\{\s*+(?P<name>[\w.-]++)\s*+,\s*+(?P<type>plural|selectordinal|select|choice)\b"
    r"(?P<comma>\s*+,(?:\s*+offset:\s*+(?P<offset>\d{1,9}))?)?"
)
QUOTED_LITERAL = r"'(?:[{}][^']*+|[#|])'"
_LITERAL_PATTERN = re.compile(rf"[^'{{}}#|]++|''|{QUOTED_LITERAL}|'(?![{{}}])|[#|]|\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}}")
_KEY_PATTERN = re.compile(r"\s*+(=?[\w.-]++)\s*+\{")
_LIMIT_PATTERN = re.compile(r"\s*+(-?[\d.∞]++\s*+[#<≤])")
_END_PATTERN = re.compile(r"\s*+\}")


class MessageSyntaxError(Exception):
    """A message cannot be parsed or expanded. The text is the reason."""


class Argument(NamedTuple):
    """The head of a selector. As a node it is the `#` of that plural."""

    name: str
    type: str
    offset: int

    @property
    def is_plural(self) -> bool:
        return self.type in ("plural", "selectordinal")


class Selector(NamedTuple):
    argument: Argument
    branches: dict[str, list[Node]]
    texts: dict[str, str]  # the source text of each branch


class Branch(NamedTuple):
    key: str
    source_key: str  # of the branch to translate
    sample: int | None = None  # a number that selects it


class Sentence(NamedTuple):
    text: str
    sample: int | None
    is_plural: bool  # whether its innermost selector is


type Node = str | Argument | Selector
type BranchSelector = Callable[[Selector], Iterable[Branch]]


def expand_message(text: str, select_branches: BranchSelector) -> Iterator[str | Sentence]:
    """Yield the syntax and the sentences of an equivalent message, in which selectors enclose all text."""
    return _expand_nodes(parse_message(text), [], select_branches)


def parse_message(text: str) -> list[Node]:
    nodes, offset = _parse_nodes(text, 0, ())
    if offset < len(text):
        raise MessageSyntaxError("its braces or apostrophes are not paired")
    return nodes


def iter_argument_names(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Selector):
            yield node.argument.name
            yield from iter_argument_names(chain(*node.branches.values()))
        elif isinstance(node, str):
            yield from re.findall(r"^\{++\s*+([\w.-]+)", node)


def _parse_nodes(text: str, offset: int, parents: tuple[Argument, ...]) -> tuple[list[Node], int]:
    """Return the nodes from `offset` to the end of the innermost branch, and that end."""
    plural = next((argument for argument in reversed(parents) if argument.is_plural), None)
    nodes: list[Node] = []
    while not (parents and parents[-1].type == "choice" and text.startswith("|", offset)):
        if match := SELECTOR_PATTERN.match(text, offset):
            selector, offset = _parse_selector(match, parents)
            nodes.append(selector)
        elif match := _LITERAL_PATTERN.match(text, offset):
            nodes.append(plural if plural and match[0] == "#" else match[0])
            offset = match.end()
        else:
            break
    return nodes, offset


def _parse_selector(head: re.Match[str], parents: tuple[Argument, ...]) -> tuple[Selector, int]:
    if len(parents) == MAX_NESTING:
        raise MessageSyntaxError(f"its selectors are nested more than {MAX_NESTING} levels deep")
    selector = Selector(Argument(head["name"], head["type"], int(head["offset"] or 0)), {}, {})
    text, offset, is_choice = head.string, head.end(), head["type"] == "choice"
    while head["comma"] and (key := (_LIMIT_PATTERN if is_choice else _KEY_PATTERN).match(text, offset)):
        selector.branches[key[1]], end = _parse_nodes(text, key.end(), (*parents, selector.argument))
        selector.texts[key[1]], offset = text[key.end() : end], end + 1
        if is_choice and text.startswith("}", end):
            return selector, offset
        if not text.startswith("|" if is_choice else "}", end):
            break
        if not is_choice and "other" in selector.branches and (match := _END_PATTERN.match(text, offset)):
            return selector, match.end()
    raise MessageSyntaxError(f"its {head['type']} selector is not valid MessageFormat")


def _expand_nodes(
    nodes: list[Node], parents: list[tuple[Selector, Branch]], select_branches: BranchSelector
) -> Iterator[str | Sentence]:
    """Move the nodes around the first selector into each of its branches. `parents` are the enclosing branches."""
    index, selector = next((item for item in enumerate(nodes) if isinstance(item[1], Selector)), (0, None))
    if not isinstance(selector, Selector):
        yield _make_sentence(nodes, parents)
        return
    if len(parents) == MAX_NESTING:
        raise MessageSyntaxError(f"it has more than {MAX_NESTING} selectors")

    def expand_branch(branch: Branch) -> Iterator[str | Sentence]:
        branch_nodes = [*nodes[:index], *selector.branches[branch.source_key], *nodes[index + 1 :]]
        return _expand_nodes(branch_nodes, [*parents, (selector, branch)], select_branches)

    name, selector_type, offset = selector.argument
    if parents and (parents[-1][0].argument, parents[-1][0].texts.keys()) == (selector.argument, selector.texts.keys()):
        yield from expand_branch(parents[-1][1])  # the enclosing selector has made the same choice
    elif selector_type == "choice":
        if parents:
            raise MessageSyntaxError("a choice cannot be nested")
        for branch_index, branch in enumerate(select_branches(selector)):
            yield f"|{branch.key}" if branch_index else f"{{{name},choice,{branch.key}"
            yield from expand_branch(branch)
        yield "}"
    else:
        yield f"{{{name}, {selector_type},{f' offset:{offset}' if offset else ''}"
        for branch in select_branches(selector):
            yield f" {branch.key} {{"
            yield from expand_branch(branch)
            yield "}"
        yield "}"


def _make_sentence(nodes: list[Node], parents: list[tuple[Selector, Branch]]) -> Sentence:
    innermost = parents[-1][0].argument if parents else Argument("", "", 0)

    def render_node(node: Node) -> str:
        if not isinstance(node, Argument):
            return "'#'" if node == "#" and innermost.is_plural else str(node)
        if node != innermost and node.offset:
            raise MessageSyntaxError("the # of a plural with an offset cannot move into another selector")
        return "#" if node == innermost else f"{{{node.name}, number}}"

    text = "".join(map(render_node, nodes))
    if innermost.type == "choice" and re.search("[|#<≤]", text):
        raise MessageSyntaxError("a choice cannot contain |, # or <")
    return Sentence(text, parents[-1][1].sample if parents else None, innermost.is_plural)
