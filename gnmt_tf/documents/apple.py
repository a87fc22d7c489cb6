"""Apple's .strings files, and Xcode's string catalogues."""

from dataclasses import replace
from typing import Any

from gnmt_tf.documents.job import TranslationJob
from gnmt_tf.documents.message_syntax import DEFAULT_SYNTAX
from gnmt_tf.documents.messages import Message, select_branches
from gnmt_tf.errors import UserError
from gnmt_tf.formats.apple import StringCatalogue, encode_literal, find_units, iter_strings
from gnmt_tf.formats.edits import apply_edits
from gnmt_tf.formats.icu import Branch

_SYNTAX = replace(DEFAULT_SYNTAX, is_numberable=True)


def translate_text(text: str, job: TranslationJob) -> str:
    if job.format == "xcstrings":
        return _translate_catalogue(StringCatalogue(text, job.name), job)
    messages = {span: Message(value, job, _SYNTAX) for _, value, span in iter_strings(text, job.name)}
    job.translate_passages()
    edits = (
        (start, end, " = " * (start == end) + encode_literal(message.render()))
        for (start, end), message in messages.items()
        if message.is_changed
    )
    return apply_edits(text, edits)


def _translate_catalogue(catalogue: StringCatalogue, job: TranslationJob) -> str:
    language = job.language
    if language is None or language == catalogue.source_language:
        raise UserError(
            f"{job.name} has the source language {catalogue.source_language}, and the target language is "
            f"{language or 'not set'}. Pass the language that --model writes, as in --language fr."
        )
    entries = (entry for entry in catalogue.iter_entries() if entry.target_language == language)
    job.add_memory((entry.source, entry.target) for entry in entries if not entry.skip_reason)
    drafts = []
    for key, entry in catalogue.entries.items():
        source = catalogue.get_source(key)
        untranslated_texts = {"", *(text for text, _ in find_units(source).values())}
        units = find_units(entry.get("localizations", {}).get(language, {})).values()
        is_empty = all(text in untranslated_texts and state in ("new", "") for text, state in units)
        if key and is_empty and not catalogue.get_skip_reason(key):
            messages: list[Message] = []
            drafts.append((entry, _draft_localization(source, job, None, messages), messages))
    job.translate_passages()
    for entry, localization, messages in drafts:
        if all(message.is_translated for message in messages):
            localizations = entry.get("localizations", {}) | {language: _render_messages(localization)}
            entry["localizations"] = dict(sorted(localizations.items()))
    return catalogue.serialize()


def _draft_localization(node: Any, job: TranslationJob, branch: Branch | None, messages: list[Message]) -> Any:
    """Copy `node` with the target's plural categories. Each text becomes a `Message`, and is added to `messages`."""
    if not isinstance(node, dict):
        return node
    draft: dict[str, Any] = {}
    for key, child in node.items():
        if key in ("stringUnit", "stringSet"):
            texts = [text for text, _ in find_units({key: child}).values()]
            messages += (values := [Message(text, job, _SYNTAX, branch=branch) for text in texts])
            draft[key] = {"state": "needs_review"} | (
                {"value": values[0]} if key == "stringUnit" else {"values": values}
            )
        elif key == "plural" and isinstance(child, dict) and all(isinstance(form, dict) for form in child.values()):
            forms = {name: " ".join(text for text, _ in find_units(form).values()) for name, form in child.items()}
            zero = [Branch("zero", "zero")] * ("zero" in forms)  # Apple uses it for 0 in every language
            branches = {branch.key: branch for branch in [*zero, *select_branches(forms, job.language)]}
            draft[key] = {
                name: _draft_localization(child[branches[name].source_key], job, branches[name], messages)
                for name in sorted(branches)
            }
        else:
            draft[key] = _draft_localization(child, job, branch, messages)
    return draft


def _render_messages(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _render_messages(child) for key, child in node.items()}
    if isinstance(node, list):
        return list(map(_render_messages, node))
    return node.render() if isinstance(node, Message) else node
