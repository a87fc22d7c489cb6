import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from cyclopts import Parameter

from gnmt_tf.errors import UserError
from gnmt_tf.formats.streams import iter_line_batches, open_binary
from gnmt_tf.formats.suffixes import DocumentFormat, detect_format
from gnmt_tf.inference.backends.base import Hypothesis
from gnmt_tf.inference.glossary import Glossary
from gnmt_tf.inference.line_assembly import AlignedHypothesis
from gnmt_tf.inference.memory import TranslationMemory
from gnmt_tf.inference.translator import BUNDLED_MODEL, BUNDLED_MODEL_LANGUAGE, Translator
from gnmt_tf.outputs import check_output, open_output

CHUNK_HYPOTHESES = 4000  # held in memory at once
MAX_REPORTED_CHARACTERS = 100  # of an untranslated segment


def translate(
    *text: str,
    model: list[Path] | None = None,
    input: Path | None = None,
    output: Path | None = None,
    format: Literal["text", DocumentFormat] | None = None,
    language: str | None = None,
    overwrite: bool = False,
    encoding: str | None = None,
    glossary: Path | None = None,
    memory: list[Path] | None = None,
    memory_languages: Annotated[tuple[str, str] | None, Parameter(alias=["--languages", "--columns"])] = None,
    memory_encoding: str | None = None,
    beam_size: int | None = None,
    n_best: int = 1,
    threads: int | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Translate lines of text, or a catalogue, a subtitle file or a page.

    Args:
        text: Sentences or paragraphs to translate. With none, and no --input, standard input is read.
        model: A run directory, a SavedModel directory or a .tflite file. By default the bundled English to German
            model. Repeat it with run directories for an ensemble.
        input: A text file or a document, which may be compressed.
        output: The file to write instead of standard output.
        format: The format of the input. By default the suffix of --input determines it, and other input is text.
        language: The model's target language, such as fr, for a document's plural forms and language field.
        overwrite: Replace an existing --output.
        encoding: The encoding of input without a byte-order mark. By default the one that a document declares, or
            UTF-8. The output is always UTF-8.
        glossary: A table of terms and the translations to force for them, such as terms.tsv.
        memory: Existing translations, in any format of --corpus. An exact match wins over the model. Repeatable.
        memory_languages: The source and target language or column in --memory, as in `en fr` or `1 2`.
        memory_encoding: The encoding of a --memory without a byte-order mark. By default the declared one, or UTF-8.
        beam_size: Hypotheses kept at each step. By default the model's setting.
        n_best: Write this many translations on each line, the best first, with tabs between them.
        threads: The number of threads for a .tflite file. By default one for each core.
        as_json: Write a JSON object on each line, with scores and word alignments.
    """
    if text and input:
        raise UserError(f"TEXT and --input ({input}) are mutually exclusive. Pass only one.")
    if output:
        inputs: list[Any] = [input or sys.stdin, glossary, *(memory or []), *(model or [BUNDLED_MODEL])]
        if output.is_file() and any(_is_same_file(output, other) for other in filter(None, inputs)):
            raise UserError(f"--output ({output}) is a file that this command reads. Choose another --output.")
        output = None if _is_same_file(output, sys.stdout) else output
    if output:
        check_output(output, overwrite=overwrite)
    output_context = open_output(output, overwrite=overwrite) if output else nullcontext(sys.stdout.buffer)
    format = format or (input and detect_format(input)) or "text"
    if format != "text":
        if as_json or n_best != 1:
            raise UserError(f"--json and --n-best apply to lines, not to the format {format}. Pass --format text.")
        from gnmt_tf.documents import translation

        language = translation.resolve_language(language, is_bundled_model=not model)
    translator = Translator.load(model, threads=threads)
    terms = glossary and Glossary.load(glossary)
    translations = _load_memory(
        memory or [], memory_languages, language or (None if model else BUNDLED_MODEL_LANGUAGE), memory_encoding
    )
    name = str(input or ("The text" if text else "Standard input"))
    if format != "text":
        with _open_input(text, input) as stream:
            content = translation.read_document(stream, name)
        document = translation.translate_content(
            content,
            name,
            format,
            translator,
            language=language,
            encoding=encoding,
            beam_size=beam_size,
            glossary=terms,
            memory=translations,
        )
        with output_context as stream:
            stream.write(document.text.encode())
        _report_untranslated(document.untranslated, document.segment_count)
        return
    search = partial(
        translator.align if as_json else translator.search,
        beam_size=beam_size,
        n_best=n_best,
        glossary=terms,
        memory=translations,
    )
    format_line: Callable[[Any], str] = _format_json if as_json else _format_text
    search([])  # rejects invalid options before any input is read
    chunk_size = max(CHUNK_HYPOTHESES // n_best, 1)
    line_number = 0
    with output_context as stream:
        for lines in _iter_input_batches(text, input, name, encoding):
            for start in range(0, len(lines), chunk_size):
                for hypotheses in search([line.removesuffix("\r") for line in lines[start : start + chunk_size]]):
                    line_number += 1
                    if hypotheses[0].truncated:
                        print(f"gnmt: the translation of line {line_number} reached the length limit.", file=sys.stderr)
                    stream.write(format_line(hypotheses).encode() + b"\n")
                stream.flush()


def _load_memory(
    paths: list[Path], languages: tuple[str, str] | None, language: str | None, encoding: str | None
) -> TranslationMemory:
    if not paths and (languages or encoding):
        raise UserError(
            "--memory-languages and --memory-encoding require --memory. The model's language is --language."
        )
    try:
        return TranslationMemory.load(paths, languages, language=language, encoding=encoding)
    except UserError as error:
        raise UserError(str(error).replace("--encoding", "--memory-encoding")) from None


def _open_input(text: tuple[str, ...], path: Path | None) -> AbstractContextManager[Any]:
    if path:
        return open_binary(path)
    return io.BytesIO(b"".join(os.fsencode(line) + b"\n" for line in text)) if text else nullcontext(sys.stdin.buffer)


def _report_untranslated(segments: Sequence[tuple[str, str]], segment_count: int) -> None:
    for source, reason in segments:
        print(f"gnmt: not translated, because {reason}: {source[:MAX_REPORTED_CHARACTERS]!r}", file=sys.stderr)
    if segments:
        print(f"gnmt: {len(segments)} of {segment_count} segments remain untranslated.", file=sys.stderr)


def _iter_input_batches(
    text: tuple[str, ...], path: Path | None, name: str, encoding: str | None
) -> Iterator[list[str]]:
    with _open_input(text, path) as stream:
        yield from iter_line_batches(stream, name, None if text else encoding)


def _is_same_file(path: Path, other: Path | IO[Any]) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.stat(other if isinstance(other, Path) else other.fileno()))
    return False


def _format_text(hypotheses: Sequence[Hypothesis]) -> str:
    return "\t".join(hypothesis.text for hypothesis in hypotheses)


def _format_json(hypotheses: Sequence[AlignedHypothesis]) -> str:
    n_best = [
        {"text": item.text, "score": item.score, "truncated": item.truncated, "alignment": item.alignment}
        for item in hypotheses
    ]
    return json.dumps(n_best[0] | {"n_best": n_best}, ensure_ascii=False)
