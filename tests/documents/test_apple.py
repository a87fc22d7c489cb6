import json

import pytest
from stub_translator import run_stub

from gnmt_tf import UserError
from gnmt_tf.data.corpus import Corpus, CorpusFile


def make_unit(value, state="translated"):
    return {"stringUnit": {"state": state, "value": value}}


def make_plural(state="translated", **forms):
    return {"variations": {"plural": {category: make_unit(value, state) for category, value in forms.items()}}}


def format_catalogue(strings):
    return json.dumps({"sourceLanguage": "en", "strings": strings, "version": "1.0"}, indent=2, separators=(",", " : "))


def translate_catalogue(strings, **options):
    return json.loads(run_stub(format_catalogue(strings), "xcstrings", **options).text)["strings"]


def test_only_the_values_of_a_strings_file_change():
    template = '/* "a" = "b"; */\n"open" = "{0}"; // open\nkey={0};\n"say \\"hi\\""\n  = "{0} \\"%@\\"\\n{0}";\n'
    expected = template.format("DOG").replace("key=DOG", 'key="DOG"')
    assert run_stub(template.format("dog"), "strings").text == expected
    assert run_stub(template.format("dog").encode("utf-16"), "strings").text == f"\ufeff{expected}"


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        (r'"a" = "Caf\U00e9 \UD83D\UDE00";', {"Café 😀": 'Ein "Café" 😀'}, r'"a" = "Ein \"Café\" 😀";'),
        ('"a" = "%@ has %lld";', {"{1} has {2}": "{2} hat {1}"}, '"a" = "%2$lld hat %1$@";'),
        ('"Dog";', {"Dog": "Hund"}, '"Dog" = "Hund";'),
    ],
)
def test_value_is_decoded_and_encoded(source, model, expected):
    assert run_stub(source, "strings", model).text == expected


@pytest.mark.parametrize(
    ("source", "format", "message"),
    [
        ('"a" = "b";\n\n"c" = "d"\n"e" = "f";', "strings", "line 3"),
        ('{"strings": {}}', "xcstrings", "sourceLanguage"),
        (format_catalogue({"a": {"localizations": {"en": make_unit(1)}}}), "xcstrings", "sourceLanguage"),
        (format_catalogue({}), "xcstrings", "--language"),
    ],
)
def test_invalid_file_is_rejected(source, format, message):
    with pytest.raises(UserError, match=message):
        run_stub(source, format)


def test_only_missing_localizations_are_added_for_review():
    unchanged = {
        "Done": {"localizations": {"de": make_unit("Fertig")}},
        "Draft": {"localizations": {"de": make_unit("Entwurf", "needs_review")}},
        "Brand": {"shouldTranslate": False},
        "Old": {"extractionState": "stale"},
    }
    strings = {"Dog": {}, "key": {"localizations": {"en": make_unit("Done"), "de": make_unit("", "new")}}}
    assert translate_catalogue(strings | unchanged, language="de") == unchanged | {
        "Dog": {"localizations": {"de": make_unit("DOG", "needs_review")}},
        "key": {"localizations": {"de": make_unit("Fertig", "needs_review"), "en": make_unit("Done")}},
    }


def test_variations_and_substitutions_get_the_plural_categories_of_the_target():
    def make_localization(text, plural, state):
        substitutions = {"substitutions": {"dogs": {"argNum": 1, "formatSpecifier": "lld"} | plural}}
        return {"variations": {"device": {"mac": make_unit(text, state)}}} | substitutions

    source = make_localization("see %#@dogs@", make_plural(zero="none", one="a dog", other="%arg dogs"), "translated")
    plural = make_plural("needs_review", zero="NONE", **dict.fromkeys(["one", "few", "many", "other"], "%arg DOGS"))
    actual = translate_catalogue({"key": {"localizations": {"en": source}}}, language="ru")["key"]["localizations"]
    assert actual == {"en": source, "ru": make_localization("SEE %#@dogs@", plural, "needs_review")}


def test_catalogue_retains_the_layout_of_xcode():
    source = format_catalogue({"": {}, "Done": {"localizations": {"de": make_unit("a/b")}}}).replace("{}", "{\n\n    }")
    assert run_stub(source, "xcstrings", language="de").text == source


def test_catalogue_is_a_corpus(tmp_path):
    plurals = {
        "en": make_plural(one="%d file", other="%d files"),
        "de": make_plural(one="%d Datei", other="%d Dateien"),
        "pl": make_plural(one="%d plik", few="%d pliki", many="%d plików", other="%d pliku"),
    }
    strings = {
        "Back": {"localizations": {"de": make_unit("Zurück"), "pl": make_unit("Wstecz", "needs_review")}},
        "count": {"localizations": plurals},
    }
    (path := tmp_path / "Localizable.xcstrings").write_text(format_catalogue(strings))
    expected = [("Back", "Zurück"), ("%d file", "%d Datei"), ("%d files", "%d Dateien")]
    assert list(Corpus(files=[CorpusFile(path, ("en", "de"))])) == expected
    assert list(Corpus(files=[CorpusFile(path, ("en", "pl"))])) == [("%d file", "%d plik"), ("%d files", "%d plików")]


def test_strings_files_are_a_corpus(tmp_path):
    contents = {"en": '"back" = "Back";', "de": '"back" = "Zurück"; "Save all" = "Alle sichern"; "old_key" = "Alt";'}
    for language, content in contents.items():
        (tmp_path / f"{language}.lproj").mkdir()
        (tmp_path / f"{language}.lproj/Localizable.strings").write_text(content, encoding="utf-16")
    for path in tmp_path, tmp_path / "de.lproj/Localizable.strings":
        assert list(Corpus(files=[CorpusFile(path, ("en", "de"))])) == [
            ("Back", "Zurück"),
            ("Save all", "Alle sichern"),
        ]
