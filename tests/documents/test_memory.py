import pytest
from stub_translator import StubBackend, run_stub, to_upper_case

from gnmt_tf import TranslationMemory, Translator
from gnmt_tf.cli import main

MEMORY = {"Back": "Zurück & <weg>", "%s of %d": "%2$d von %1$s", "A <b>dog</b>": "<b>Hund</b>", "Hi %s": "Hallo %d"}
MEMORY |= {"{n} dogs": "{n, plural, other {Hunde}}", "{n} cats": "{m, plural, other {Katzen}}"}
PO_FILE = 'msgid ""\nmsgstr "Language: {}\\n"\n\nmsgid "Back"\nmsgstr "{}"\n'


@pytest.fixture
def run_command(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Translator, "load", lambda *_, **__: Translator(StubBackend(to_upper_case)))
    monkeypatch.chdir(tmp_path)

    def run_command(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return main(["translate", *arguments]), *capsys.readouterr()

    return run_command


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"m.tsv": "Back\tZurück\n"}, ["m.tsv"]),
        ({"m.csv": "de,en\nZurück,Back\n"}, ["m.csv"]),
        ({"m.csv": "en,fr,de\nBack,Retour,Zurück\n"}, ["m.csv"]),
        ({"m.csv": "Zurück,Back\n".encode("cp1252")}, ["m.csv", "--columns", "2", "1", "--memory-encoding=cp1252"]),
        ({"po/de.po": PO_FILE.format("de", "Zurück"), "po/fr.po": PO_FILE.format("fr", "Retour")}, ["po"]),
        ({"a.tsv": "Back\tRücken\n", "b.tsv": "Back\tZurück\n" * 2}, ["a.tsv", "--memory", "b.tsv"]),
    ],
)
def test_exact_match_of_a_line_wins_over_the_model(run_command, files, options):
    assert run_command(files, " Back", "back", "--memory", *options)[:2] == (0, " Zurück\nBACK\n")


def test_memory_of_another_language_is_rejected(run_command):
    status, _, error = run_command({"fr.po": PO_FILE.format("fr", "Retour")}, "Back", "--memory", "fr.po")
    assert status == 2
    assert "from en to fr, but the target language is de" in error


def test_translator_writes_a_match_on_one_line():
    translator = Translator(StubBackend(to_upper_case))
    assert translator.translate(["a  b", "c"], memory=TranslationMemory([("a\nb", "x\ny")])) == ["x y", "C"]


@pytest.mark.parametrize(
    ("source", "format", "expected"),
    [
        ('["Back\\n", "%s of %d", "Hi %s"]', "json", '["Zurück & <weg>\\n", "%2$d von %1$s", "HI %s"]'),
        ('["{n} dogs", "{n} cats"]', "json", '["{n, plural, other {Hunde}}", "{n} CATS"]'),
        ("<p>Back<p>é<p>A <b>dog</b>", "html", "<p>Zurück &amp; &lt;weg&gt;<p>é<p><b>Hund</b>"),
        ("# Back\n", "markdown", "# Zurück & &lt;weg&gt;\n"),
        ('"a" = "Back";', "strings", '"a" = "Zurück & <weg>";'),
        ("WEBVTT\n\n0:01.0 --> 0:02.0\nBack", "vtt", "WEBVTT\n\n0:01.0 --> 0:02.0\nZurück &amp; &lt;weg&gt;"),
        (
            "<resources><string>A <b>dog</b></string></resources>",
            "android",
            "<resources><string><b>Hund</b></string></resources>",
        ),
    ],
)
def test_match_in_a_document_is_escaped_and_needs_the_same_placeholders(source, format, expected):
    assert run_stub(source, format, memory=MEMORY).text == expected


def test_finished_entries_of_a_po_file_are_memory():
    entries = '\n#, fuzzy\nmsgid "Next"\nmsgstr "Nah"\n'
    entries += "".join(f'\nmsgctxt "a"\nmsgid "{source}"\nmsgstr ""\n' for source in ["Back", "_Back", "Next"])
    text = run_stub(PO_FILE.format("de", "Zurück") + entries, "po", memory={"Back": "Rücken"}).text
    targets = [line for line in text.splitlines() if line.startswith("msgstr")]
    assert targets[-3:] == ['msgstr "Zurück"', 'msgstr "_Zurück"', 'msgstr "NEXT"']


def test_finished_units_of_an_xliff_file_are_memory():
    source = '<source>Send <x id="1"/> <g id="2">now</g></source>'
    target = '<g id="2">Jetzt</g> <x id="1"/> senden</target>'
    units = f"<trans-unit>{source}<target>{target}</trans-unit><trans-unit>{source}</trans-unit>"
    assert run_stub(f"<xliff><file>{units}</file></xliff>", "xliff").text.count(target) == 2
