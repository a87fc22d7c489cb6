"""gettext PO and POT files."""

import re
from functools import cache
from typing import Any

from babel.messages.plurals import PLURALS

from gnmt_tf.documents.accelerators import AcceleratorSyntax
from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.message_syntax import (
    ANY_PERCENT,
    DEFAULT_SYNTAX,
    LITERAL_PERCENT,
    PRINTF_DIRECTIVE,
    MessageSyntax,
)
from gnmt_tf.documents.messages import Message
from gnmt_tf.errors import UserError
from gnmt_tf.formats.gettext import CREDIT_MESSAGES, PoFile, iter_entries, parse_plural_forms
from gnmt_tf.formats.plurals import SAMPLED_NUMBERS, select_plural_branches

_NUMBERABLE_FORMATS = {"c", "objc", "php", "java-printf", "perl", "awk"}
# In a format string, each % starts a directive.
_PRINTF = rf"{PRINTF_DIRECTIVE}|{LITERAL_PERCENT}|%[^a-zA-Z%\n]{{0,8}}[hlLjzt]*+[a-zA-Z%]"
_LISP = r"~[\d,]*+[:@]{0,2}[aAsSdDbBoOxXcCfFeEgGwW$~]"  # the others loop, branch, skip or inflect
_FORMATS = {  # the name in a flag: (its directives, the character that starts one)
    **dict.fromkeys(["c", "objc", "go", "object-pascal", "modula2", "gfc-internal", "elisp", "librep"], (_PRINTF, "%")),
    **dict.fromkeys(["php", "perl", "awk", "python", "javascript", "lua", "tcl", "sh-printf"], (_PRINTF, "%")),
    "java-printf": (rf"%[^a-zA-Z%\s]{{0,12}}[tT][a-zA-Z]|{_PRINTF}", "%"),
    "gcc-internal": (rf"%[<>']|%q[+#]*[lw]*[a-zA-Z]|{_PRINTF}", "%"),
    "ruby": (rf"%[^a-zA-Z%\s<{{]{{0,8}}(?:<\w++>[^a-zA-Z%\s]{{0,8}}[a-zA-Z]|\{{\w++\}})|{_PRINTF}", "%"),
    "boost": (rf"%\d++%|%\|[^|]*+\||{_PRINTF}", "%"),
    **dict.fromkeys(["qt", "qt-plural", "kde", "kde-kuit", "smalltalk", "ycp"], (r"%L?(?:\d++|n)[a-zA-Z]*+|%%", "")),
    **dict.fromkeys(["lisp", "scheme"], (_LISP, "~")),
    **dict.fromkeys(["python-brace", "perl-brace", "csharp", "java", "c++", "rust", "elixir"], (ANY_PERCENT, "{}")),
    "sh": (ANY_PERCENT, ""),
}


def translate_text(text: str, job: TranslationJob) -> str:
    catalogue = PoFile(text, job.name)
    job.add_memory((entry.source, entry.target) for entry in iter_entries(catalogue.entries) if not entry.skip_reason)
    empty_entries = list(filter(_needs_translation, catalogue.entries))
    has_plurals = any(entry.msgid_plural for entry in empty_entries)
    _complete_header(catalogue, job, has_plurals=has_plurals)
    numbers = _get_form_numbers(catalogue.header["Plural-Forms"], job.name) if has_plurals else {}
    accelerators = AcceleratorSyntax.from_messages([entry.msgid for entry in catalogue.entries])
    drafts = []
    for entry in empty_entries:
        formats = [flag.removesuffix("-format") for flag in entry.flags if flag.endswith("-format")]
        if (syntax := _make_syntax(*formats)) is None:
            job.add_unparsed(entry.msgid, f"its format ({', '.join(formats)}) is not supported")
        elif entry.msgid_plural:
            sources = {"one": entry.msgid, "other": entry.msgid_plural}
            branches = select_plural_branches(sources, numbers, syntax.find_arguments)
            drafts.append(
                (entry, [Message(sources[item.source_key], job, syntax, accelerators, item) for item in branches])
            )
        else:
            drafts.append((entry, [Message(entry.msgid, job, syntax, accelerators)]))
    job.translate_passages()
    for entry, messages in drafts:
        if all(message.is_translated for message in messages):
            catalogue.set_fuzzy_targets(entry, [message.render() for message in messages])
    return catalogue.serialize()


def _needs_translation(entry: Any) -> bool:
    has_target = entry.msgstr or any(entry.msgstr_plural.values())
    return bool(entry.msgid) and not (has_target or entry.obsolete or entry.msgid in CREDIT_MESSAGES)


@cache
def _make_syntax(*formats: str) -> MessageSyntax | None:
    """Return the syntax of an entry whose flags name `formats`, or None if one of them is unknown."""
    names = [name.removeprefix("possible-") for name in formats if not name.startswith(("no-", "impossible-"))]
    if not names:
        return MessageSyntax(directives="(?!)") if formats else DEFAULT_SYNTAX
    if not set(names) <= _FORMATS.keys():
        return None
    return MessageSyntax(
        directives="|".join(_FORMATS[name][0] for name in names),
        special_characters="".join(_FORMATS[name][1] for name in names),
        is_numberable=set(names) <= _NUMBERABLE_FORMATS,
        is_message_format="java" in names,
    )


def _complete_header(catalogue: PoFile, job: TranslationJob, *, has_plurals: bool) -> None:
    """Replace the template values of the header fields that gettext needs. The other fields are not changed."""
    header, fields = catalogue.header, {}
    if "charset=utf-8" not in header.get("Content-Type", "").lower():
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    language = job.resolve_language(header.get("Language"))
    job.language = language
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


def _get_form_numbers(plural_forms: str, name: str) -> dict[str, list[int]]:
    """Return the numbers of each `msgstr` form, in order. The key of the singular is `one`."""
    try:
        form_count, get_form_index = parse_plural_forms(plural_forms)
        forms = [
            [number for number in SAMPLED_NUMBERS if get_form_index(number) == index] for index in range(form_count)
        ]
    except ValueError, ZeroDivisionError:
        raise UserError(f"{name} has invalid Plural-Forms: {plural_forms} Fix it.") from None
    return {"one" if 1 in numbers and form_count > 1 else str(index): numbers for index, numbers in enumerate(forms)}
