import pytest
from stub_translator import run_stub

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<!-- License -->
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <string name="brand" translatable="false">Brand</string>
    <string name="alias">@string/brand</string>
    <string-array name="keys" translatable="false"><item>key</item></string-array>
    <color name="red">red</color>
    {}
</resources>
"""


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        (r"Don\'t go\nnow", {"Don't go": 'Geh\'s "nicht"', "now": "jetzt"}, r"Geh\'s \"nicht\"\njetzt"),
        ('"Tom\'s  dog "', str, r"Tom\'s \u0020dog\u0020"),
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
    assert run_stub(document.format("red", "dogs"), "android").text == document.format("RED", "DOGS")
