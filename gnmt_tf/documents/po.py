"""gettext PO and POT files."""

import re
from collections.abc import Callable
from typing import Any

from babel.messages.plurals import PLURALS

from gnmt_tf.documents.accelerators import AcceleratorSyntax
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.messages import DEFAULT_SYNTAX, PRINTF_DIRECTIVE, MessageSyntax
from gnmt_tf.documents.parts import Kind, Part, render_parts
from gnmt_tf.errors import UserError
from gnmt_tf.formats.gettext import CREDIT_MESSAGES, PoFile, parse_plural_forms

_MAX_SAMPLED_COUNT = 1000  # msgfmt evaluates the plural formula on the same range
_NUMBERABLE_FLAGS = "c-format", "objc-format", "php-format", "java-printf-format", "perl-format", "awk-format"
_OTHER_DIRECTIVE = r"%[^a-zA-Z%\n]{0,8}[hlLjzt]*[a-zA-Z%]|%."  # in a format string, each % starts a directive
_PRINTF_SYNTAX = MessageSyntax(_OTHER_DIRECTIVE)
_NUMBERABLE_SYNTAX = MessageSyntax(_OTHER_DIRECTIVE, is_reorderable=True)


class _Message:
    def __init__(self, text: str, entry: Any, accelerators: AcceleratorSyntax, job: TranslationJob) -> None:
        syntax = _select_syntax(entry, text)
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
    catalogue = PoFile(text, job.name)
    empty_entries = list(filter(_needs_translation, catalogue.entries))
    has_plurals = any(entry.msgid_plural for entry in empty_entries)
    _complete_header(catalogue, job, has_plurals=has_plurals)
    accelerators = AcceleratorSyntax.from_messages([entry.msgid for entry in catalogue.entries])
    entry_messages = [
        [_Message(source, entry, accelerators, job) for source in (entry.msgid, entry.msgid_plural) if source]
        for entry in empty_entries
    ]
    select_forms = _make_form_selector(catalogue.header["Plural-Forms"], job.name) if has_plurals else None
    job.translate_passages()
    for entry, messages in zip(empty_entries, entry_messages, strict=True):
        if all(message.passage.is_translated for message in messages):
            forms = select_forms(*messages) if select_forms and entry.msgid_plural else messages
            catalogue.set_fuzzy_targets(entry, [message.render_translation() for message in forms])
    return catalogue.serialize()


def _needs_translation(entry: Any) -> bool:
    has_target = entry.msgstr or any(entry.msgstr_plural.values())
    return bool(entry.msgid) and not (has_target or entry.obsolete or entry.msgid in CREDIT_MESSAGES)


def _select_syntax(entry: Any, text: str) -> MessageSyntax:
    if "%" not in text:
        return DEFAULT_SYNTAX
    if any(map(entry.flags.__contains__, _NUMBERABLE_FLAGS)):
        # A directive can be numbered if it consumes one argument, and is not inside a tag or another placeholder.
        directives = [part.text for part in _PRINTF_SYNTAX.parse(text) if re.search("%(?!m$)", part.text)]
        is_numberable = all(
            re.fullmatch(rf"\d*%%|(?!.*[*$(]|%<[a-z]){PRINTF_DIRECTIVE}", directive) for directive in directives
        )
        return _NUMBERABLE_SYNTAX if is_numberable else _PRINTF_SYNTAX
    flags = "python-format", "javascript-format", "gcc-internal-format", "ruby-format", "lua-format"
    return _PRINTF_SYNTAX if any(map(entry.flags.__contains__, flags)) else DEFAULT_SYNTAX


def _is_argument(part: Part) -> bool:
    return part.kind is Kind.PLACEHOLDER and part.text.startswith("%") and part.text not in ("%%", "%m")


def _complete_header(catalogue: PoFile, job: TranslationJob, *, has_plurals: bool) -> None:
    """Replace the template values of the header fields that gettext needs. The other fields are not changed."""
    header, fields = catalogue.header, {}
    if "charset=utf-8" not in header.get("Content-Type", "").lower():
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    language = job.resolve_language(header.get("Language"))
    if language and not header.get("Language"):
        fields["Language"] = language.replace("-", "_")
    if not re.search(r"\d", header.get("Plural-Forms", "")) and (has_plurals or "Plural-Forms" in header):
        locale = (language or "").replace("-", "_")
        if rule := PLURALS.get(locale) or PLURALS.get(re.split("[_@]", locale)[0].lower()):
            # Like msginit, omit the form that Romance languages have for whole millions.
            formula, omitted_count = re.subn(r"n != 0 && n % 1000000 == 0 \? 1 : 2", "1", rule[1])
            fields["Plural-Forms"] = f"nplurals={rule[0] - omitted_count}; plural={formula};"
        elif has_plurals:
            raise UserError(
                f"{job.name} has plural entries but no Plural-Forms header, and the language ({language or 'not set'}) "
                "does not determine it. Pass the target language, as in --language fr, or add the header."
            )
    if fields:
        catalogue.update_header(fields)


def _make_form_selector(plural_forms: str, name: str) -> Callable[[_Message, _Message], list[_Message]]:
    """Return a function that selects the singular or the plural message for each `msgstr` index."""
    try:
        form_count, get_form_index = parse_plural_forms(plural_forms)
        indices = [get_form_index(count) for count in range(_MAX_SAMPLED_COUNT + 1)]
    except ValueError, ZeroDivisionError:
        raise UserError(f"{name} has invalid Plural-Forms: {plural_forms} Fix it.") from None
    is_only_for_one = indices.count(indices[1]) == 1

    def select_forms(singular: _Message, plural: _Message) -> list[_Message]:
        # The form for 1 can also be the form for 21, as in Russian, and then "One file" would be wrong.
        is_usable = form_count > 1 and (is_only_for_one or singular.placeholders == plural.placeholders)
        return [singular if is_usable and index == indices[1] else plural for index in range(form_count)]

    return select_forms
