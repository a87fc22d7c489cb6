import re
import shutil
import subprocess

import pytest
from stub_translator import run_stub

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<!-- License -->
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <string name="alias">@string/brand</string>
    <color name="red">red</color>
    {}
</resources>
"""


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        (r"Don\'t go\nnow", {"Don't go": 'Geh\'s "nicht"', "now": "jetzt"}, r"Geh\'s \"nicht\"\njetzt"),
        ('"Tom\'s  dog "', str.upper, r"TOM\'S \u0020DOG\u0020"),
        ("\n  A big\n  dog \\u2026\n", {"A big dog …": "Ein Hund …"}, "Ein Hund …"),
        (
            'Hi <b>dear</b> <xliff:g id="name" example="Bob">%1$s</xliff:g>',
            {"Hi <g1>dear</g1> {3}": "{3}, <g1>lieber</g1>"},
            '<xliff:g id="name" example="Bob">%1$s</xliff:g>, <b>lieber</b>',
        ),
        (r"<![CDATA[A <a href=\"x\">dog</a>]]>", lambda _: "<g1>Hund</g1>", r"<![CDATA[<a href=\"x\">Hund</a>]]>"),
        ("A &lt;b&gt;dog&lt;/b&gt;", lambda _: "<g1>Hund</g1>", "&lt;b&gt;Hund&lt;/b&gt;"),
        ("Why", lambda _: "?attr/why", r"\?attr/why"),
        ("A dog", lambda _: "<b>Hund</b>", "A dog"),
    ],
)
def test_string_is_decoded_and_encoded(source, model, expected):
    document = DOCUMENT.format('<string name="a">{}</string>')
    assert run_stub(document.format(source), "android", model).text == document.format(expected)


def test_items_of_arrays_and_plurals_are_translated():
    document = DOCUMENT.format(
        '<string-array name="a"><item>{}</item></string-array>'
        '<plurals name="b"><item quantity="other">%d {}</item></plurals>'
    )
    assert run_stub(document.format("Red", "dogs"), "android").text == document.format("RED", "DOGS")


def test_untranslatable_resources_are_omitted_and_other_strings_are_translated():
    omitted = '<string name="a" translatable="false">key</string>\n    '
    template = '<item type="string" name="b">{0}</item><array name="c"><item>{0}</item><item>12dp</item></array>'
    template += '<string name="d"><!-- c -->@string/b</string><string name="e">EEE, MMM d</string>'
    source = DOCUMENT.format(omitted + template.format("Dog"))
    assert run_stub(source, "android").text == DOCUMENT.format(template.format("DOG"))


def test_plurals_get_the_quantities_of_the_target_language():
    def format_plurals(**texts):
        items = "".join(f'\n  <item quantity="{quantity}">{text}</item>' for quantity, text in texts.items())
        return DOCUMENT.format(f'<plurals name="a">{items}\n</plurals>')

    source = format_plurals(one="a dog", other="%d dogs")
    assert run_stub(source, "android", language="ja").text == format_plurals(other="%d DOGS")
    expected = format_plurals(one="A DOG", few="%d DOGS", many="%d DOGS", other="%d DOGS")
    assert run_stub(source, "android", language="pl").text == expected


@pytest.mark.skipif(not shutil.which("aapt2"), reason="requires aapt2")
def test_aapt2_compiles_the_same_strings_apart_from_the_translation(tmp_path):
    def compile_strings(text):
        (tmp_path / "res/values").mkdir(parents=True, exist_ok=True)
        (tmp_path / "res/values/strings.xml").write_text(text, encoding="utf-8")
        (tmp_path / "manifest.xml").write_text('<manifest package="org.example"/>')
        for command in "compile --dir res -o a.zip", "link a.zip --manifest manifest.xml -o a.apk":
            subprocess.run(["aapt2", *command.split()], cwd=tmp_path, check=True)
        output = subprocess.check_output(["aapt2", "dump", "resources", "a.apk"], cwd=tmp_path, encoding="utf-8")
        return re.findall(r'(?s)\(\) (?:\(styled string\) )?(".*?)\n    resource', f"{output}    resource")

    strings = [
        '" dog "<xliff:g id="n">%d</xliff:g>" dog "',
        r'\u0020dog <xliff:g id="n">%d</xliff:g> dog\u0020',
        '\n  <xliff:g id="n">%d </xliff:g> dog\n  ',
        "\n  dog <b>dog</b>\n  ",
        """"dog <xliff:g id="n">John's  app</xliff:g>'dog" """,
        'dog <b>"  dog  "</b> dog',
        r"dog\ndog\tdog \\ \@dog \? \u2003dog",
        r"\@dog",
    ]
    source = "".join(f'<string name="s{index}">{text}</string>' for index, text in enumerate(strings))
    source = f'<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">{source}</resources>'
    expected = compile_strings(source.replace("dog", "cat"))
    assert len(expected) == len(strings)
    assert compile_strings(run_stub(source, "android", lambda text: text.replace("dog", "cat")).text) == expected


def test_stored_values_of_a_preference_are_copied_and_reported():
    template = '<resources><string-array name="themes"><item>dark</item><item>{}</item></string-array></resources>'
    document = run_stub(template.format("Dark"), "android")
    assert (document.text, len(document.untranslated)) == (template.format("DARK"), 1)
