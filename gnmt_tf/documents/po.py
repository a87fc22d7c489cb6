"""gettext PO and POT files, parsed and written by Translate Toolkit."""

import gettext
import re
from collections.abc import Callable
from typing import Any

from translate.lang.data import get_language

from gnmt_tf.data.readers.gettext_files import CREDIT_MESSAGES, parse_po
from gnmt_tf.documents.accelerators import AcceleratorSyntax
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import DEFAULT_SYNTAX, PRINTF_DIRECTIVE, MessageSyntax
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.errors import UserError

_MAX_SAMPLED_COUNT = 1000  # msgfmt evaluates the plural formula on the same range
_NUMBERABLE_FLAGS = "c-format", "objc-format", "php-format", "java-printf-format", "perl-format", "awk-format"
_OTHER_DIRECTIVE = r"%[^a-zA-Z%\n]{0,8}[hlLjzt]*[a-zA-Z%]|%."  # in a format string, each % starts a directive
_PRINTF_SYNTAX = MessageSyntax(_OTHER_DIRECTIVE)
_NUMBERABLE_SYNTAX = MessageSyntax(_OTHER_DIRECTIVE, is_reorderable=True)


class _Message:
    def __init__(self, text: str, unit: Any, accelerators: AcceleratorSyntax, job: TranslationJob) -> None:
        syntax = _select_syntax(unit, text)
        parts, self._accelerator = accelerators.extract(syntax.parse(text))
        self.placeholders = sorted(part.text for part in parts if part.kind is Kind.PLACEHOLDER)
        self._arguments = [part for part in parts if syntax is _NUMBERABLE_SYNTAX and _is_argument(part)]
        self.passage = job.add_passage(parts, syntax.postprocess)

    def render_translation(self) -> str:
        parts = self.passage.get_parts()
        if [part for part in parts if part in self._arguments] != self._arguments:
            numbers = {part: number for number, part in enumerate(self._arguments, 1)}
            parts = [
                Part(part.kind, f"%{numbers[part]}${part.text[1:]}") if part in numbers else part for part in parts
            ]
        return render_parts(self._accelerator.insert_into(parts) if self._accelerator else parts)


def translate_text(text: str, job: TranslationJob) -> str:
    store = parse_po(text, job.name)
    units = list(store.unit_iter())
    empty_units = [unit for unit in units if _needs_translation(unit)]
    _complete_header(store, job, needs_plural_forms=any(unit.hasplural() for unit in empty_units))
    accelerators = AcceleratorSyntax.from_messages([str(unit.source) for unit in units])
    entries = [
        (unit, [_Message(source, unit, accelerators, job) for source in _get_strings(unit.source)])
        for unit in empty_units
    ]
    select_forms = _make_form_selector(store, job.name) if any(unit.hasplural() for unit in empty_units) else None
    job.translate_passages()
    for unit, messages in entries:
        if all(message.passage.is_translated for message in messages):
            forms = select_forms(*messages) if select_forms and unit.hasplural() else messages
            unit.target = [message.render_translation() for message in forms]
            unit.markfuzzy()
    return bytes(store).decode()


def _get_strings(value: Any) -> list[str]:
    return [str(text) for text in getattr(value, "strings", [value or ""])]


def _needs_translation(unit: Any) -> bool:
    return bool(unit.source) and str(unit.source) not in CREDIT_MESSAGES and not any(_get_strings(unit.target))


def _select_syntax(unit: Any, text: str) -> MessageSyntax:
    if "%" not in text:
        return DEFAULT_SYNTAX
    if any(map(unit.hastypecomment, _NUMBERABLE_FLAGS)):
        # A directive can be numbered if it consumes one argument, and is not inside a tag or another placeholder.
        directives = [part.text for part in _PRINTF_SYNTAX.parse(text) if re.search("%(?!m$)", part.text)]
        is_numberable = all(
            re.fullmatch(rf"\d*%%|(?!.*[*$(]|%<[a-z]){PRINTF_DIRECTIVE}", directive) for directive in directives
        )
        return _NUMBERABLE_SYNTAX if is_numberable else _PRINTF_SYNTAX
    flags = "python-format", "javascript-format", "gcc-internal-format", "ruby-format", "lua-format"
    return _PRINTF_SYNTAX if any(map(unit.hastypecomment, flags)) else DEFAULT_SYNTAX


def _is_argument(part: Part) -> bool:
    return part.kind is Kind.PLACEHOLDER and part.text.startswith("%") and part.text not in ("%%", "%m")


def _complete_header(store: Any, job: TranslationJob, *, needs_plural_forms: bool) -> None:
    """Replace the template values of the header fields that gettext needs. The other fields are not changed."""
    header = store.parseheader()
    fields = {}
    if "charset=UTF-8" not in header.get("Content-Type", ""):
        fields["Content_Type"] = "text/plain; charset=UTF-8"
    language = job.resolve_language(header.get("Language"))
    if language and not header.get("Language"):
        fields["Language"] = language.replace("-", "_")
    if not all(store.getheaderplural()) and (needs_plural_forms or "Plural-Forms" in header):
        rule = language and (get_language(language) or get_language(re.split("[-_@]", language)[0]))
        if rule:
            fields["Plural_Forms"] = f"nplurals={rule[1]}; plural={rule[2]};"
        elif needs_plural_forms:
            raise UserError(
                f"{job.name} has plural entries but no Plural-Forms header, and the language ({language or 'not set'}) "
                "does not determine it. Pass the target language, as in --language fr, or add the header."
            )
    if fields:
        store.updateheader(add=True, **fields)


def _make_form_selector(store: Any, name: str) -> Callable[[_Message, _Message], list[_Message]]:
    """Return a function that selects the singular or the plural message for each `msgstr` index."""
    form_count, formula = store.getheaderplural()
    try:
        get_form_index = gettext.c2py(formula)
        indices = [get_form_index(count) for count in range(_MAX_SAMPLED_COUNT + 1)]
        form_indices = range(int(form_count))
    except ValueError, ZeroDivisionError:
        raise UserError(f"{name} has invalid Plural-Forms: nplurals={form_count}; plural={formula}. Fix it.") from None
    is_only_for_one = indices.count(indices[1]) == 1

    def select_forms(singular: _Message, plural: _Message) -> list[_Message]:
        # The form for 1 can also be the form for 21, as in Russian, and then "One file" would be wrong.
        is_usable = len(form_indices) > 1 and (is_only_for_one or singular.placeholders == plural.placeholders)
        return [singular if is_usable and index == indices[1] else plural for index in form_indices]

    return select_forms
