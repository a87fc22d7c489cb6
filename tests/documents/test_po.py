import io
import os
import re
import shutil
import subprocess

import pytest
from babel.messages.pofile import escape, read_po
from stub_translator import run_stub, to_upper_case

from gnmt_tf import UserError

HEADER = r"""msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"
"""
TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "One file\n"
msgid_plural "%d files\n"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "\nCopied %<PRIu64> of %-5.*s (100%%): %m\n"
msgstr ""

#, python-brace-format
msgid "Hello, {user.name}"
msgstr ""
"""


def parse_catalogue(text):
    return read_po(io.BytesIO(text.encode()))  # Babel's parser is independent of the adapter's


def get_targets(text):
    return [message.string for message in parse_catalogue(text) if message.id]


def translate_message(message, model, flag=None):
    flags = f"#, {flag}\n" if flag else ""
    document = run_stub(f'{HEADER}\n{flags}msgid {escape(message)}\nmsgstr ""\n', "po", model)
    return get_targets(document.text)[0], document.untranslated


def test_only_empty_entries_are_filled_and_marked_fuzzy():
    unchanged = r"""
msgid "Done"
msgstr "Fertig"

#, fuzzy
#| msgid "Old"
msgid "Older"
msgstr "Alt"

msgid "%d day"
msgid_plural "%d days"
msgstr[0] "%d Tag"
msgstr[1] ""

msgid "translator-credits"
msgstr ""

#~ msgid "Obsolete"
#~ msgstr ""
"""
    entry = '\n# A note.\n#. A hint.\n#: main.c:1\n#, c-format\nmsgctxt "menu"\nmsgid "Open %s\\n"\nmsgstr ""\n'
    expected = entry.replace("c-format", "fuzzy, c-format").replace('msgstr ""', 'msgstr "OPEN %s\\n"')
    assert run_stub(HEADER + entry + unchanged, "po").text == HEADER + expected + unchanged


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("de", ["ONE FILE\n", "%d FILES\n"]),
        ("no", ["ONE FILE\n", "%d FILES\n"]),
        ("fr", ["%d FILES\n"] * 2),  # the first form is also for 0
        *((language, ["%d FILES\n"]) for language in ["ja", "zh", "zh-Hans"]),
        ("ru", ["%d FILES\n"] * 3),  # the first form is also for 21
        ("pl", ["ONE FILE\n", "%d FILES\n", "%d FILES\n"]),
        ("ar", ["%d FILES\n", "ONE FILE\n", *["%d FILES\n"] * 4]),
    ],
)
def test_template_receives_the_plural_forms_of_the_language(language, expected):
    text = run_stub(TEMPLATE, "po", language=language).text
    assert list(get_targets(text)[0]) == expected
    assert str(parse_catalogue(text).locale) == language.replace("-", "_")


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="requires gettext")
@pytest.mark.parametrize("language", ["de", "pt-BR", "ru", "ja"])
@pytest.mark.parametrize("source", [TEMPLATE, TEMPLATE.partition("\n\n")[2]], ids=["template", "no-header"])
def test_msgfmt_accepts_the_result_with_and_without_fuzzy_marks(source, language):
    text = run_stub(source, "po", language=language).text
    assert text.count("#, fuzzy, ") == 3
    for content in text, re.sub(", fuzzy", "", text):
        command = ["msgfmt", "--check", "--statistics", "-o", "/dev/null", "-"]
        result = subprocess.run(
            command, input=content, text=True, capture_output=True, env={"PATH": os.environ["PATH"]}
        )
        assert result.returncode == 0, result.stderr
    assert "3 translated messages." in result.stderr


def test_template_with_plurals_requires_a_language():
    with pytest.raises(UserError, match="--language"):
        run_stub(TEMPLATE, "po")


def test_catalogue_of_another_language_is_rejected():
    with pytest.raises(UserError, match=r"target language de.*language is fr"):
        run_stub(HEADER, "po", language="fr")


def test_declared_charset_is_decoded_and_replaced():
    source = HEADER.replace("UTF-8", "ISO-8859-1") + '\nmsgid "Size"\nmsgstr "Größe"\n'
    assert run_stub(source.encode("latin-1"), "po").text == source.replace("ISO-8859-1", "UTF-8")


@pytest.mark.parametrize(
    ("message", "model", "expected"),
    [
        ("Save _As", {"Save As": "Speichern als"}, "Speichern _als"),
        ("E_xit", {"Exit": "Beenden"}, "_Beenden"),
        ("&Open %s", {"Open {1}": "{1} holen"}, "%s h&olen"),
        ("_File", {"File": "文件"}, "文件(_F)"),
        ("Run pg_dump", {"Run pg_dump": "pg_dump starten"}, "pg_dump starten"),
        ("Call AT&T", {"Call AT&T": "AT&T anrufen"}, "AT&T anrufen"),
        ("Use <b>%s</b> for <file>", {"Use <g1>{2}</g1> for {4}": "Für {4} <g1>{2}</g1>"}, "Für <file> <b>%s</b>"),
        (
            "  stop the server that runs the old cluster\n  start it",
            {"stop the server that runs the old cluster": "alten Server stoppen", "start it": "ihn starten"},
            "  alten Server stoppen\n  ihn starten",
        ),
        ("  -a   show all\n  -b\tbe brief\n", str.title, "  -A   Show All\n  -B\tBe Brief\n"),
        (
            "If the file does not exist yet, then it is\ncreated first.\n",
            {"If the file does not exist yet, then it is created first.": "Fehlt die Datei, so wird sie erstellt."},
            "Fehlt die Datei, so wird sie\nerstellt.\n",
        ),
    ],
)
def test_message_syntax_survives(message, model, expected):
    assert translate_message(message, model) == (expected, [])


def test_reordered_c_directives_are_numbered():
    model = {"{1} has {2} of {3}: {4}": "{2} von {3} hat {1}: {4}"}
    assert translate_message("%s has %5d of 100%%: %m", model, "c-format") == ("%2$5d von 100%% hat %1$s: %m", [])


@pytest.mark.parametrize(
    ("message", "flag", "output", "reason"),
    [
        ("%s of %s", "python-format", "{2} von {1}", "reordered"),
        ("%s of %s", None, "{2} von {1}", "reordered"),
        ("%<PRIu64> of %s", "python-format", "{2} von {1}", "reordered"),
        ("%s of%n%s", "java-printf-format", "{3} von{2}{1}", "reordered"),
        ("{} of {}", "python-brace-format", "{2} von {1}", "reordered"),
        ("%.*s of %s", "c-format", "{2} von {1}", "reordered"),
        ("{%s} of %s", "c-format", "{2} von {1}", "reordered"),
        ("%s of %s", "c-format", "{1} von", "lost"),
        ("%s of %s", "c-format", "{1} von {2} {2}", "duplicated"),
        ("%s of %s", "c-format", "{1} von {2} %n", "added the character %"),
        ("%s of %s", "c-format", "{1} <script>von</script> {2}", "added the character <"),
        ("%s of %s", "c-format", "{1} {2}.", "no words"),
        ("$a of $b", "sh-format", "{1}s von {2}", "changed"),
        ("a <b>b</b>", None, "a </g1>b<g1>", "nesting"),
    ],
)
def test_entry_stays_empty_if_its_codes_do_not_survive(message, flag, output, reason):
    target, [untranslated] = translate_message(message, lambda _: output, flag)
    assert (target, untranslated.source) == ("", message)
    assert reason in untranslated.reason


def test_named_placeholders_can_be_reordered():
    assert translate_message("%(a)s of %(b)d", lambda _: "{2} von {1}", "python-format") == ("%(b)d von %(a)s", [])


@pytest.mark.parametrize("address", ["https://a.example/Main_page", "tom_b@a.example", "my_notes.txt", "/tmp/my_notes"])
def test_underscore_in_an_address_is_not_an_accelerator(address):
    source = f'{HEADER}\nmsgid "_Open"\nmsgstr ""\n\nmsgid "See {address}"\nmsgstr ""\n'
    text = run_stub(source, "po", {"Open": "Offen", f"See {address}": f"Siehe {address}"}).text
    assert get_targets(text) == ["_Offen", f"Siehe {address}"]


def test_colour_codes_do_not_reach_the_model():
    text = run_stub(f'{HEADER}\nmsgid "\\033[1mdog\\033[0m"\nmsgstr ""\n', "po", {"dog": "Hund"}).text
    assert get_targets(text)[0] == "\x1b[1mHund\x1b[0m"


def test_untouched_entries_are_retained_byte_for_byte():
    untouched = (
        '#comment\n#,c-format\n#: a.c:1   b.c:2\nmsgid ""\n"A "\n  "caf\\303\\251"\nmsgstr   "Ein\u2028Café" \n\n\n'
        f'msgid "{"long " * 40}"\nmsgstr "{"lang " * 40}"\n#~| msgid "Older"\n#~ msgid "Old"\n#~ msgstr ""\n'
    )
    source = f'{HEADER}{untouched}#| msgid "Cat"\nmsgid "Dog"\nmsgstr ""\n""\n{untouched.replace("A ", "B ")}# end'
    expected = source.replace('#| msgid "Cat"', '#, fuzzy\n#| msgid "Cat"').replace('msgstr ""\n""', 'msgstr "DOG"')
    assert run_stub(source, "po").text == expected


@pytest.mark.parametrize(("charset", "escapes"), [("UTF-8", r"\303\251"), ("UTF-8", r"\xc3\xa9"), ("latin1", r"\351")])
def test_numeric_escapes_are_bytes_of_the_charset(charset, escapes):
    source = f'{HEADER.replace("UTF-8", charset)}\nmsgid "The caf{escapes} \\\\101"\nmsgstr ""\n'
    assert get_targets(run_stub(source, "po", {"The café \\101": "Das Café \\101"}).text) == ["Das Café \\101"]


@pytest.mark.parametrize("header", ["Language: de\\nContent-Type: text/plain; charset=", 'Content-Type: char"\n"set='])
def test_charset_is_found_anywhere_in_the_header(header):
    source = f'msgid ""\nmsgstr "{header}ISO-8859-1\\n"\n\nmsgid "Size"\nmsgstr "Größe"\n'
    assert get_targets(run_stub(source.encode("latin-1"), "po").text) == ["Größe"]


@pytest.mark.parametrize(
    ("flag", "template"),
    [
        ("qt-format", "{0} %L1 {0} %2s"),
        ("lisp-format", "{0} ~a {0} ~10,2f~%{0}"),
        ("scheme-format", "{0} ~s {0} ~d"),
        ("boost-format", "{0} %1% {0} %|2$5d|"),
        ("go-format", "{0} %[1]s {0} %[2]v"),
        ("java-printf-format", "{0} %1$tA {0} %1$tR"),
        ("ruby-format", "{0} %<name>5s {0} %{{count}}"),
        ("no-c-format", "{0} 20%{0}"),
    ],
)
def test_directives_of_each_format_are_retained(flag, template):
    assert translate_message(template.format("dog"), to_upper_case, flag) == (template.format("DOG"), [])


@pytest.mark.parametrize(("message", "flag"), [("~d file~:p", "lisp-format"), ("A $dog", "cobol-format")])
def test_entry_with_unknown_directives_stays_empty(message, flag):
    target, [untranslated] = translate_message(message, to_upper_case, flag)
    assert (target, untranslated.source) == ("", message)


def test_count_of_a_plural_entry_is_not_joined_to_its_noun():
    entry = '\n#, python-format\nmsgid "%(n)s file"\nmsgid_plural "%(files)s files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    text = run_stub(HEADER + entry, "po", {"{1} file": "{1}-Datei", "{1} files": "{1}-Dateien"}).text
    assert get_targets(text) == [("%(n)s Datei", "%(files)s Dateien")]


def test_elixir_entry_is_translated():
    assert 'msgstr "HELLO %{name}"' in run_stub('#, elixir-format\nmsgid "Hello %{name}"\nmsgstr ""\n', "po").text
