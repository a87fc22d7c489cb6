"""The Python function and the command."""

import gzip
import io
import json
import os
import subprocess
import sys
import time
import timeit

import pytest
from rich.console import Console
from stub_translator import StubBackend, run_stub, to_upper_case

from gnmt_tf import Translator, UserError, translate_document
from gnmt_tf.cli import main
from gnmt_tf.documents import job
from gnmt_tf.inference.backends.base import BackendHypothesis


@pytest.fixture
def backend(monkeypatch, tmp_path):
    """Replace every model with a stub, which drops `{1}`, and change to a directory that has page.html."""
    stub = StubBackend(lambda text: to_upper_case(text).replace("{1}", ""))
    monkeypatch.setattr(Translator, "load", lambda *_, **__: Translator(stub))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.html").write_text("<p>a dog</p>")
    return stub


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--input", "page.html"], "<p>A DOG</p>"),
        (["--input", "page.HTM.gz"], "<p>A DOG</p>"),
        (["--input", "page.html", "--format", "text"], "<P>A DOG</P>\n"),
        (["--format", "html", "<html lang=en>a"], '<html lang="de">A\n'),
        (["--format", "html", "<html lang=en>a", "--model", "other"], "<html lang=en>A\n"),
        (["--input", "page.html", "--glossary", "terms.tsv"], "<p>A Hund</p>"),
    ],
)
def test_command_selects_the_format(backend, tmp_path, capsys, arguments, expected):
    (tmp_path / "page.HTM.gz").write_bytes(gzip.compress(b"<p>a dog</p>"))
    (tmp_path / "terms.tsv").write_text("dog\tHund\n")
    assert main(["translate", *arguments]) == 0
    assert capsys.readouterr().out == expected


def test_untranslated_segments_are_reported(backend, tmp_path, capsys):
    (tmp_path / "en.json").write_text('["hi {name}", "bye"]')
    assert main(["translate", "--input", "en.json", "--output", "de.json"]) == 0
    assert (tmp_path / "de.json").read_text() == '["hi {name}", "BYE"]'
    assert capsys.readouterr().err.splitlines() == [
        "gnmt: not translated, because a placeholder or a tag was lost or duplicated: 'hi {name}'",
        "gnmt: 1 of 2 segments remain untranslated.",
    ]
    with pytest.warns(UserWarning, match="1 of 2 segments"):
        assert translate_document("en.json").untranslated[0].source == "hi {name}"


def test_existing_output_is_replaced_only_on_request(backend, tmp_path, capsys):
    (output_path := tmp_path / "de.html").write_text("reviewed")
    arguments = ["translate", "--input", "page.html", "--output", "de.html"]
    assert main(arguments) == 2
    assert "--overwrite" in capsys.readouterr().err
    with pytest.raises(UserError, match="overwrite=True"):
        translate_document("page.html", output_path)
    assert output_path.read_text() == "reviewed"
    assert main([*arguments, "--overwrite"]) == 0
    assert output_path.read_text() == "<p>A DOG</p>"
    translate_document("page.html", output_path, overwrite=True, glossary={"dog": "Hund"})
    assert output_path.read_text() == "<p>A Hund</p>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "po"], "gettext"),
        (["--format", "xliff"], "root element <p>"),
        (["--format", "json"], "JSON"),
        (["--format", "srt"], "SubRip"),
        (["--format", "vtt"], "WebVTT"),
        (["--format", "docx"], "markdown"),
        (["--language", '"><b>'], "language tag"),
        (["--language", "fr"], "the bundled model writes German"),
        (["--encoding", "utf-32"], "is not UTF-32"),
        (["--json"], "--format text"),
    ],
)
def test_invalid_input_exits_with_status_2_and_writes_nothing(backend, tmp_path, capsys, options, message):
    assert main(["translate", "--input", "page.html", "--output", "output", *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    "options", [["--output", "reference.de"], ["--glossary", "terms.tsv", "--overwrite", "--output", "terms.tsv"]]
)
def test_lines_replace_neither_a_text_file_nor_the_glossary(backend, tmp_path, options):
    (output_path := tmp_path / options[-1]).write_text("dog\tHund\n")
    assert main(["translate", "a dog", *options]) == 2
    assert output_path.read_text() == "dog\tHund\n"


def test_output_that_another_process_creates_meanwhile_is_not_replaced(backend, tmp_path, monkeypatch, capsys):
    def write_output(text):
        (tmp_path / "output.txt").write_text("first")
        return text

    monkeypatch.setattr(backend, "_transform", write_output)
    assert main(["translate", "a dog", "--output", "output.txt"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "output.txt").read_text() == "first"


def test_pipe_is_not_replaced(backend, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="is a pipe"):
        translate_document("page.html", "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_byte_order_mark_and_line_terminators_are_retained():
    assert run_stub("\ufeff# a\r\n\r\nb\r\nc\r\n", "markdown").text == "\ufeff# A\r\n\r\nB\r\nC\r\n"


def test_truncated_translation_is_not_written(backend, monkeypatch):
    monkeypatch.setattr(backend, "search", lambda *_: [BackendHypothesis("ein ein ein", -1.0, True, None)])
    with pytest.warns(UserWarning, match="1 of 1"):
        assert translate_document("page.html").text == "<p>a dog</p>"


def test_long_document_is_batched_and_shows_progress(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "console", Console(file=(terminal := io.StringIO()), force_terminal=True))
    monkeypatch.setenv("TERM", "xterm")
    (tmp_path / "en.json").write_text(json.dumps([f"message number {index % 1000}" for index in range(2000)]))
    assert translate_document("en.json").segment_count == 2000
    assert [len(batch) for batch in backend.batches] == [500, 500]
    assert "50%" in terminal.getvalue()


def test_plain_text_command_imports_no_parser():
    script = "import sys, gnmt_tf.cli.translate; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"lxml", "babel", "polib", "pyromark", "html.parser", "gnmt_tf.data.readers"}


def test_bundled_model_retains_placeholders_and_tags(tmp_path):
    (path := tmp_path / "en.json").write_text('["The <b>house</b> is small, {name}."]')
    [message] = json.loads(translate_document(path).text)
    assert "Haus" in message
    assert [message.count(code) for code in ("<b>", "</b>", "{name}")] == [1, 1, 1]


@pytest.mark.parametrize("name", ["en.yml", "app.properties", "main.ftl", "page.MDX", "table.csv.gz", "a.yml.dist"])
def test_unsupported_format_is_rejected_unless_it_is_declared_as_text(backend, tmp_path, capsys, name):
    (tmp_path / name).write_bytes(gzip.compress(b"a: b") if name.endswith(".gz") else b"a: b")
    assert main(["translate", "--input", name]) == 2
    assert "--format text" in capsys.readouterr().err
    assert main(["translate", "--input", name, "--format", "text"]) == 0
    assert capsys.readouterr().out == "A: B\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("en.json.gz", gzip.compress(b" " * 20_000_001, compresslevel=1), "more than 20,000,000 bytes"),
        ("en.json", b"[" * 65 + b"]" * 65, "more than 64 levels"),
        ("en.json", b'"' + b"<b>a" * 513 + b"</b>" * 513 + b'"', "more than 512 levels"),
        ("en.json", json.dumps(["{a,select,x{}other{}}{b,select,x{}other{}}" * 4 + "a" * 999] * 60).encode(), "expand"),
        ("en.html", b"<b>" * 10_000, "more than 512 levels"),
        ("en.xml", b"<resources>" * 300, "depth"),
    ],
    ids=["size", "json", "message", "selectors", "html", "xml"],
)
def test_document_past_a_limit_is_rejected(backend, tmp_path, capsys, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert main(["translate", "--input", name]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("unit", ["1", " ", "a" * 50 + "\n", "{{a ", "<a ", "[* ", "\\( "])
def test_time_is_linear_in_the_length_of_a_message(unit):
    def measure_seconds(length):
        source = json.dumps([f"a {unit * (length // len(unit))} b"])
        return min(timeit.repeat(lambda: run_stub(source, "json", str), timer=time.process_time, number=1, repeat=2))

    assert measure_seconds(40_000) < 30 * measure_seconds(4000)


@pytest.mark.parametrize("format", ["html", "markdown", "json"])
@pytest.mark.parametrize(
    "code",
    [
        *["[% user.name %]", "[%- name -%]", "[#if user]", "<#if user>", "[= name =]", "(* name *)", "[_1]"],
        *["[b]bold[/b]", '[gallery size="large"]', "@if (user)", "#set($user = 1)", r"\(x^2 + y\)", "++ctrl+del++"],
    ],
)
def test_unknown_syntax_leaves_only_its_segment_untranslated(format, code):
    def make_document(text):
        texts = [f"Hello {code} there", text]
        return json.dumps(texts) if format == "json" else {"html": "<p>", "markdown": "\n\n"}[format].join(texts)

    document = run_stub(make_document("A dog"), format)
    assert (document.text, len(document.untranslated)) == (make_document("A DOG"), 1)


@pytest.mark.parametrize("format", ["html", "markdown", "srt"])
def test_symbols_of_prose_are_not_unknown_syntax(format):
    text = "00:01,0 --> 00:02,0\nC++ and C# (#12) cost [5%] (+3) [sic], or a == b @ home (?), and '{' is a brace"
    assert run_stub(text, format).untranslated == []
