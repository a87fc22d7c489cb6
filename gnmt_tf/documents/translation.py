"""Reads a document, runs its format's adapter, and writes the result."""

import codecs
import re
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, get_args

from gnmt_tf.documents.job import TranslationJob, UntranslatedSegment
from gnmt_tf.errors import UserError
from gnmt_tf.formats.gettext import find_po_charset
from gnmt_tf.formats.html import find_declared_charset
from gnmt_tf.formats.streams import decode_bytes, open_binary
from gnmt_tf.formats.suffixes import DocumentFormat, detect_format
from gnmt_tf.inference.glossary import Glossary
from gnmt_tf.inference.memory import MemorySource, TranslationMemory
from gnmt_tf.inference.translator import BUNDLED_MODEL_LANGUAGE, GlossarySource, Translator
from gnmt_tf.limits import MAX_DOCUMENT_BYTES
from gnmt_tf.outputs import check_output, open_output

_BYTE_ORDER_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_ADAPTER_NAMES = {"srt": "subtitles", "vtt": "subtitles", "strings": "apple", "xcstrings": "apple"}
_LANGUAGE_PATTERN = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8})*")


class TranslatedDocument(NamedTuple):
    text: str
    segment_count: int  # including the untranslated segments
    untranslated: list[UntranslatedSegment]


def translate_document(
    input_path: str | Path,
    output_path: str | Path | None = None,
    *,
    translator: Translator | None = None,
    format: DocumentFormat | None = None,
    language: str | None = None,
    encoding: str | None = None,
    beam_size: int | None = None,
    glossary: GlossarySource = None,
    memory: MemorySource | None = None,
    overwrite: bool = False,
    show_progress: bool = True,
) -> TranslatedDocument:
    """Translate a catalogue, a subtitle file or a page. Warns if any segment remains untranslated.

    Args:
        input_path: The document, which may be compressed.
        output_path: The UTF-8 file to write. If it is None, the result is only returned.
        translator: By default the bundled English→German model.
        format: By default the suffix of `input_path` determines it.
        language: The model's target language, such as `fr`, for plural forms and the document's language field.
        encoding: The encoding of input without a byte-order mark. By default the declared one, or UTF-8.
        beam_size: By default the model's setting.
        glossary: Terms and the translations to force for them: a mapping, or the path of a table.
        memory: Existing translations, whose exact matches win over the model: a mapping, or corpus paths.
        overwrite: Whether an existing `output_path` may be replaced.
        show_progress: Whether a long document shows a progress bar, if standard error is a terminal.
    """
    format = format or detect_format(Path(input_path))
    if format is None or format not in get_args(DocumentFormat):
        raise UserError(f"format is {format!r} for {input_path}. Pass one of: {', '.join(get_args(DocumentFormat))}.")
    if output_path is not None:
        check_output(Path(output_path), overwrite=overwrite)
        if Path(output_path).exists() and not Path(output_path).is_file():
            raise UserError(
                f"output_path ({output_path}) is a pipe or a device. Write the result's `text` to it instead."
            )
    with open_binary(input_path) as file:
        content = read_document(file, str(input_path))
    document = translate_content(
        content,
        str(input_path),
        format,
        translator or Translator.load(),
        language=resolve_language(language, is_bundled_model=translator is None),
        encoding=encoding,
        beam_size=beam_size,
        glossary=glossary,
        memory=memory,
        show_progress=show_progress,
    )
    if output_path is not None:
        with open_output(Path(output_path), overwrite=overwrite) as stream:
            stream.write(document.text.encode())
    if document.untranslated:
        warnings.warn(
            f"{len(document.untranslated)} of {document.segment_count} segments of {input_path} remain untranslated. "
            "The result's `untranslated` lists them.",
            stacklevel=2,
        )
    return document


def translate_content(
    content: bytes,
    name: str,
    format: DocumentFormat,
    translator: Translator,
    *,
    language: str | None = None,
    encoding: str | None = None,
    beam_size: int | None = None,
    glossary: GlossarySource = None,
    memory: MemorySource | None = None,
    show_progress: bool = True,
) -> TranslatedDocument:
    """Translate the document `content`. `name` identifies it in error messages."""
    if isinstance(glossary, str | Path):  # read once, and not for each batch
        glossary = Glossary.load(glossary)
    search = partial(translator.search, beam_size=beam_size, glossary=glossary)
    search([])  # rejects invalid options even if the document has nothing to translate
    memories = [] if memory is None else [TranslationMemory.load(memory, language=language)]
    job = TranslationJob(name, format, search, language and language.replace("_", "-"), show_progress, memories)

    source = decode_bytes(content, name, encoding or _find_encoding(content, name, format))
    terminator = "\r" if "\n" not in source and "\r" in source else "\n"
    terminator = "\r\n" if 2 * source.count("\r\n") > source.count("\n") else terminator
    try:
        adapter = import_module(f"gnmt_tf.documents.{_ADAPTER_NAMES.get(format, format)}")
        output = adapter.translate_text(source.replace("\r\n", "\n").replace(terminator, "\n"), job)
    except ModuleNotFoundError as error:
        raise UserError(
            f"{name} requires the module {error.name}, which is not installed. "
            'Run `pip install "./lite[documents]"` in the root of a clone of gnmt-tf.'
        ) from None
    output = output.replace("\n", terminator)
    if content.startswith(_BYTE_ORDER_MARKS) and format != "po":  # msgfmt rejects a byte-order mark
        output = f"\ufeff{output}"
    return TranslatedDocument(output, len(job.segments), job.get_untranslated())


def read_document(stream: Any, name: str) -> bytes:
    content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{name} has more than {MAX_DOCUMENT_BYTES:,} bytes, the limit of a document. Split it.")
    return content


def resolve_language(language: str | None, *, is_bundled_model: bool) -> str | None:
    """Return the target language of a document, which for the bundled model must be a variant of its own."""
    if language is None:
        return BUNDLED_MODEL_LANGUAGE if is_bundled_model else None
    if not _LANGUAGE_PATTERN.fullmatch(language):
        raise UserError(f"language is {language!r}. Pass a language tag, such as fr or pt-BR.")
    if is_bundled_model and re.split("[-_]", language)[0].lower() != BUNDLED_MODEL_LANGUAGE:
        raise UserError(f"language is {language}, but the bundled model writes German. Pass a model for {language}.")
    return language


def _find_encoding(content: bytes, name: str, format: DocumentFormat) -> str | None:
    if format == "po":
        return find_po_charset(content.decode("latin-1"), name)
    return find_declared_charset(content.decode("latin-1")) if format in ("html", "xliff", "android") else None
