import struct

import pytest

from gnmt_tf import UserError
from gnmt_tf.data.corpus import Corpus, CorpusFile

PO_ENTRIES = r"""
msgctxt "menu"
msgid "Open"
msgstr "Öffnen"

msgid ""
"Say \"yes\"\n"
"to %s."
msgstr "Sag \"ja\"\nzu %s."

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d Datei"
msgstr[1] "%d Dateien"

#, fuzzy, c-format
msgid "Close"
msgstr "Schließen"

msgid "Save"
msgstr ""

msgid "translator-credits"
msgstr "Ann"

#~ msgid "Old"
#~ msgstr "Alt"
"""
PO_PAIRS = [
    ("Open", "Öffnen"),
    ('Say "yes" to %s.', 'Sag "ja" zu %s.'),
    ("%d file", "%d Datei"),
    ("%d files", "%d Dateien"),
]
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body>
<trans-unit id="1"><source>Hi <x id="n" equiv-text="{{name}}"/>, <g id="b">go</g>.</source>
  <target state="final">Hallo <x id="n" equiv-text="{{name}}"/>,
    <bpt id="b">&lt;b></bpt>geh<ept id="b">&lt;/b></ept>.</target>
  <alt-trans><target>Servus</target></alt-trans></trans-unit>
<group><trans-unit id="2"><source>One. Two.</source>
  <seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
  <target><mrk mtype="seg" mid="2">Zwei.</mrk> <mrk mtype="seg" mid="1">Eins.</mrk></target></trans-unit></group>
<group translate="no"><trans-unit id="3"><source>API</source><target>API</target></trans-unit></group>
<trans-unit id="4"><source>New</source><target state="needs-translation">New</target></trans-unit>
<trans-unit id="5"><source>Absent</source></trans-unit>
<trans-unit id="6"><source>Close</source><target state="needs-review-translation">Nah</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file id="f">
<unit id="1"><originalData><data id="d">{{name}}</data></originalData><segment state="final">
  <source>Hi <ph id="n" dataRef="d"/>, <pc id="b">go</pc>.</source>
  <target>Hallo <ph id="n" dataRef="d"/>, <sc id="b"/>geh<ec startRef="b"/>.</target></segment></unit>
<unit id="2"><segment><source>One.</source><target>Eins.</target></segment><ignorable><source> </source></ignorable>
  <segment><source>Two.</source><target>Zwei.</target></segment></unit>
<unit id="3" translate="no"><segment><source>API</source><target>API</target></segment></unit>
<unit id="4"><segment state="initial"><source>New</source><target>New</target></segment></unit>
</file></xliff>"""
XLIFF_PAIRS = [("Hi {{name}}, go.", "Hallo {{name}}, geh."), ("One.", "Eins."), ("Two.", "Zwei.")]


def format_po(entries, language="de", charset="UTF-8", plural_forms="nplurals=2; plural=n != 1;"):
    fields = [f"Language: {language}", f"Content-Type: text/plain; charset={charset}", f"Plural-Forms: {plural_forms}"]
    return 'msgid ""\nmsgstr ""\n' + "".join(f'"{field}\\n"\n' for field in fields) + "\n" + entries


def format_translation(target, language=""):
    return format_po(f'msgid "Yes"\nmsgstr "{target}"\n', language)


def compile_mo(messages, revision=0):
    """Serialize `messages` in the MO layout of the gettext manual."""
    messages = {"": "Content-Type: text/plain; charset=UTF-8\n"} | messages
    strings = [text.encode() for text in (*messages, *messages.values())]
    offset, descriptors = 28 + 8 * len(strings), b""
    for string in strings:
        descriptors += struct.pack("<2I", len(string), offset)
        offset += len(string) + 1
    header = struct.pack("<7I", 0x950412DE, revision, len(messages), 28, 28 + 8 * len(messages), 0, 0)
    return header + descriptors + b"\0".join(strings) + b"\0"


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)


def read_corpus(path, languages=None):
    return list(Corpus(files=[CorpusFile(path, languages)]))


@pytest.mark.parametrize(
    "content",
    [
        format_po(PO_ENTRIES).encode(),
        format_po(PO_ENTRIES, charset="CHARSET").encode("utf-8-sig"),
        format_po(PO_ENTRIES).encode("utf-16"),
        format_po(PO_ENTRIES, charset="ISO-8859-1").encode("latin-1"),
        format_po(PO_ENTRIES).replace("\n", "\r\n").encode(),
        format_po(PO_ENTRIES).replace("\n", "\r").encode(),
        PO_ENTRIES.encode(),
    ],
    ids=["utf-8", "bom", "utf-16", "latin-1", "crlf", "cr", "no header"],
)
def test_po_yields_translated_entries_and_logs_skip_counts(tmp_path, content, capsys):
    write_files(tmp_path, {"app.po": content})
    assert read_corpus(tmp_path / "app.po") == read_corpus(tmp_path / "app.po", ("en", "de")) == PO_PAIRS
    expected = "fuzzy entries: 1; untranslated entries: 1; translator credits: 1; obsolete entries: 1."
    assert expected in capsys.readouterr().err
    assert read_corpus(tmp_path / "app.po", ("German", "en")) == [pair[::-1] for pair in PO_PAIRS]


@pytest.mark.parametrize(
    ("form_count", "formula", "expected_forms"),
    [(1, "0", "00"), (6, "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5", "13")],
)
def test_plural_forms_follow_header_formula(tmp_path, form_count, formula, expected_forms):
    entry = 'msgid "file"\nmsgid_plural "files"\n' + "".join(f'msgstr[{n}] "{n}"\n' for n in range(form_count))
    write_files(tmp_path, {"app.po": format_po(entry, plural_forms=f"nplurals={form_count}; plural={formula};")})
    assert read_corpus(tmp_path / "app.po") == [("file", expected_forms[0]), ("files", expected_forms[1])]


@pytest.mark.parametrize("revision", [0, 0x10001])
def test_mo_yields_entries_without_context(tmp_path, revision):
    write_files(tmp_path, {"app.mo": compile_mo({"menu\4Open": "Öffnen", "file\0files": "Datei\0Dateien"}, revision)})
    assert read_corpus(tmp_path / "app.mo") == [("Open", "Öffnen"), ("file", "Datei"), ("files", "Dateien")]


@pytest.mark.parametrize("content", [XLIFF_1, XLIFF_2], ids=["1.2", "2.0"])
def test_xliff_yields_translated_segments(tmp_path, content):
    write_files(tmp_path, {"app.xlf": content})
    assert read_corpus(tmp_path / "app.xlf") == read_corpus(tmp_path / "app.xlf", ("en", "de")) == XLIFF_PAIRS


def test_directory_is_read_recursively_without_duplicates(tmp_path):
    contents = {
        "a/app.xliff": XLIFF_1,
        "b/de/LC_MESSAGES/app.po": format_translation("Ja"),
        "b/de/LC_MESSAGES/app.mo": compile_mo({"Yes": "Ja"}),
        "b/de/LC_MESSAGES/library.mo": compile_mo({"No": "Nein"}),
        "app.pot": format_translation(""),
        ".venv/fr.po": format_translation("Oui"),
        "README.txt": "text",
    }
    write_files(tmp_path, contents)
    (tmp_path / "b/de/LC_MESSAGES/symlink.mo").symlink_to("library.mo")
    assert read_corpus(tmp_path) == [*XLIFF_PAIRS, ("Yes", "Ja"), ("No", "Nein")]


def test_directory_with_several_target_languages_requires_selection(tmp_path, capsys):
    contents = {
        "first.po": format_translation("Ja", "de"),
        "messages_fr.po": format_translation("Oui"),
        "pt.po": format_translation("Sim"),
        "pt_BR/app.po": format_translation("Sim!"),
        "zh_CN.po": format_translation("是"),
        "zh_TW.po": format_translation("對"),
    }
    write_files(tmp_path, contents)
    with pytest.raises(UserError, match=r"en to de, en to fr, en to pt, en to pt-BR, .*--languages"):
        read_corpus(tmp_path)
    for language, expected in {"de": "Ja", "French": "Oui", "pt": "Sim", "pt_BR": "Sim!"}.items():
        assert read_corpus(tmp_path, ("en", language)) == [("Yes", expected)]
    assert "catalogues of other languages: 5." in capsys.readouterr().err
    with pytest.raises(UserError, match=r"more than one match for zh\. Available: zh-CN, zh-TW"):
        read_corpus(tmp_path, ("en", "zh"))
    with pytest.raises(UserError, match="no pair of de and fr"):
        read_corpus(tmp_path, ("de", "fr"))


def test_catalogues_of_unknown_language_require_confirmation(tmp_path):
    write_files(tmp_path, {"first.po": format_translation("Ja"), "second.po": format_translation("Jawohl")})
    with pytest.raises(UserError, match="2 catalogues that declare no target language"):
        read_corpus(tmp_path)
    assert read_corpus(tmp_path, ("en", "de")) == [("Yes", "Ja"), ("Yes", "Jawohl")]


def test_xliff_with_several_target_languages_requires_selection(tmp_path):
    file = '<file source-language="en" target-language="{}"><trans-unit><source>Yes</source><target>{}</target>'
    files = "".join(file.format(*values) + "</trans-unit></file>" for values in [("de", "Ja"), ("fr", "Oui")])
    write_files(tmp_path, {"app.xlf": f"<xliff>{files}</xliff>"})
    with pytest.raises(UserError, match="more than one language pair"):
        read_corpus(tmp_path / "app.xlf")
    assert read_corpus(tmp_path / "app.xlf", ("en", "fr")) == [("Yes", "Oui")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("app.po", format_translation(""), "no translated entry"),
        ("app.po", format_translation("Ja") + '\ninvalid\n\nmsgid "No"\nmsgstr "Nein"\n', "cannot be parsed"),
        ("app.mo", compile_mo({"Yes": "Ja"})[:-9], "cannot be parsed"),
        ("app.po", format_po(PO_ENTRIES, charset="klingon"), "app.po declares the unknown charset 'klingon'"),
        ("app.mo", "text", "cannot be parsed"),
        ("app.xlf", XLIFF_1[:-30], "cannot be parsed as XML"),
        ("app.xlf", "<tmx/>", "not XLIFF"),
        ("app.tsv", "Yes\tJa", "contains no PO, MO, XLIFF or Apple catalogue"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_invalid_catalogue_error_names_cause(tmp_path, name, content, message):
    write_files(tmp_path, {name: content})
    with pytest.raises(UserError, match=message):
        read_corpus(tmp_path)
