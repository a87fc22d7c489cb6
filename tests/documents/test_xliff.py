import re

import pytest
from lxml import etree
from stub_translator import run_stub

from gnmt_tf import UserError

VERSION_1 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file original="a" source-language="en" target-language="de"><body>{}</body></file></xliff>
"""
VERSION_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="de">
<file id="f">{}</file></xliff>"""
TARGET = '<target state="needs-review-translation" state-qualifier="mt-suggestion">{}</target>'


@pytest.mark.parametrize(
    ("source", "model", "expected"),
    [
        (
            'Send <g id="1">the <x id="2"/></g> to %s',
            {"Send <g1>the {2}</g1> to {4}": "An {4} <g1>das {2}</g1> senden"},
            'An %s <g id="1">das <x id="2"/></g> senden',
        ),
        (
            'A <bpt id="1">&lt;b&gt;</bpt>dog<ept id="1">&lt;/b&gt;</ept> <ph id="2">$x</ph>',
            {"A <g1>dog</g1> {3}": "{3} ein <g1>Hund</g1>"},
            '<ph id="2">$x</ph> ein <bpt id="1">&lt;b&gt;</bpt>Hund<ept id="1">&lt;/b&gt;</ept>',
        ),
        (
            'Use <mrk mtype="protected">Fast Mode</mrk><x id="1" ctype="lb"/>now',
            {"Use {1}": "Nutze {1}", "now": "jetzt"},
            'Nutze <mrk mtype="protected">Fast Mode</mrk><x id="1" ctype="lb"/>jetzt',
        ),
    ],
)
def test_version_1_target_has_the_inline_codes(source, model, expected):
    unit = f'<trans-unit id="a"><source>{source}</source>{{}}<note>Note</note></trans-unit>'
    actual = run_stub(VERSION_1.format(unit.format("")), "xliff", model).text
    assert actual == VERSION_1.format(unit.format(TARGET.format(expected)))


def test_version_2_target_has_the_inline_codes():
    source = 'A <pc id="1">dog</pc> <ph id="2"/> <sm id="3" translate="no"/>Rex<em startRef="3"/>'
    unit = f'<unit id="a"><segment{{}}><source>{source}</source>{{}}</segment></unit>'
    state = ' state="initial" subState="gnmt:machine-translated"'
    expected = VERSION_2.format(unit.format(state, f"<target>{source.replace('dog', 'DOG')}</target>"))
    assert run_stub(VERSION_2.format(unit.format("", "")), "xliff").text == expected


@pytest.mark.parametrize(
    "source",
    [
        VERSION_1.format('<trans-unit id="a"><source>Dog</source><target>Hund</target></trans-unit>'),
        VERSION_1.format('<trans-unit id="a"><source>Dog</source><target state="new">Hund</target></trans-unit>'),
        VERSION_1.format('<trans-unit id="a"><source>Tom</source><target>Tom</target></trans-unit>'),
        VERSION_1.format('<group translate="no"><trans-unit id="a"><source>Dog</source></trans-unit></group>'),
        VERSION_2.format('<unit><segment state="translated"><source>Dog</source><target/></segment></unit>'),
        VERSION_2.format('<unit id="a" translate="no"><segment><source>Dog</source></segment></unit>'),
        VERSION_2.format('<unit id="a"><segment><source>Dog</source><target>Hund</target></segment></unit>'),
    ],
)
def test_translated_and_untranslatable_units_are_unchanged(source):
    assert run_stub(source, "xliff").text == source


@pytest.mark.parametrize("target", ["<target/>", '<target state="new">Dog</target>'])
def test_empty_or_copied_target_is_filled(target):
    document = VERSION_1.format('<trans-unit id="a"><source>Dog</source>{}</trans-unit>')
    assert run_stub(document.format(target), "xliff").text == document.format(TARGET.format("DOG"))


def test_segmented_source_gives_a_segmented_target():
    segments = '<mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk>'
    unit = f'<trans-unit id="a"><source>One. Two.</source><seg-source>{segments}</seg-source></trans-unit>'
    root = etree.fromstring(run_stub(VERSION_1.format(unit), "xliff", {"One.": "1.", "Two.": "2."}).text.encode())
    assert [(mark.get("mid"), mark.text) for mark in root.find(".//{*}target")] == [("1", "1."), ("2", "2.")]


@pytest.mark.parametrize("output", ["Ein Hund", 'Ein {1} <x id="2"/>', "Ein {1} &amp;", "Ein {1} <x2/>"])
def test_unit_whose_codes_change_has_no_target(output):
    source = VERSION_1.format('<trans-unit id="a"><source>A <x id="1"/> dog</source></trans-unit>')
    document = run_stub(source, "xliff", lambda _: output)
    assert (document.text, len(document.untranslated)) == (source, 1)


def test_version_2_requires_a_target_language():
    source = VERSION_2.format("").replace(' trgLang="de"', "")
    assert 'trgLang="pt-BR"' in run_stub(source, "xliff", language="pt_BR").text
    with pytest.raises(UserError, match="--language"):
        run_stub(source, "xliff")


def test_external_entity_is_not_expanded(tmp_path):
    (path := tmp_path / "entity.txt").write_text("included")
    unit = '<unit id="a"><segment><source>A &name;</source></segment></unit>'
    text = run_stub(f'<!DOCTYPE xliff [<!ENTITY name SYSTEM "{path}">]>{VERSION_2.format(unit)}', "xliff").text
    assert "<target>A &name;</target>" in text


def get_targets(text):
    return [re.sub("</?target[^>]*>", "", match) for match in re.findall("<target.*?</target>", text)]


def test_protected_marker_spans_segments():
    sources = ['go <sm id="1" translate="no"/>brand one.', 'brand two<em startRef="1"/> wins']
    unit = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    actual = get_targets(run_stub(VERSION_2.format(f"<unit>{unit}</unit>"), "xliff").text)
    assert actual == [sources[0].replace("go", "GO"), sources[1].replace("wins", "WINS")]


@pytest.mark.parametrize(
    "template",
    [
        '<unit translate="no"><segment><source>code <mrk translate="yes">{0}</mrk> code</source></segment></unit>',
        '<unit><segment><source>{0} <mrk translate="no">a <mrk translate="yes">{0}</mrk></mrk></source>'
        "</segment></unit>",
    ],
)
def test_innermost_translate_attribute_applies(template):
    [target] = get_targets(run_stub(VERSION_2.format(template.format("dog")), "xliff", {"dog": "Hund"}).text)
    assert f"<source>{target}</source>" in template.format("Hund")


def test_codes_that_cannot_be_reordered_keep_their_order():
    source = '<pc id="1" canReorder="firstNo">red</pc> to <pc id="2" canReorder="no">blue</pc>'
    source = VERSION_2.format(f"<unit><segment><source>{source}</source></segment></unit>")
    document = run_stub(source, "xliff", lambda _: "<g3>blau</g3> von <g1>rot</g1>")
    assert (document.text, len(document.untranslated)) == (source, 1)
    assert "reordered" in document.untranslated[0].reason


def test_selector_is_expanded_around_inline_codes():
    source = '<x id="NAME"/> has {VAR_PLURAL, plural, =0 {none} other {<x id="COUNT"/> dogs}}'
    text = run_stub(VERSION_1.format(f"<trans-unit><source>{source}</source></trans-unit>"), "xliff").text
    branch = '{<x id="NAME"/> HAS <x id="COUNT"/> DOGS}'
    assert get_targets(text) == [f'{{VAR_PLURAL, plural, =0 {{<x id="NAME"/> HAS NONE}} one {branch} other {branch}}}']


def test_copied_targets_without_a_state_are_filled_only_if_no_target_differs():
    unit = '<trans-unit id="{0}"><source>{0}</source>{1}</trans-unit>'
    source = VERSION_1.format("".join(unit.format(word, f"<target>{word}</target>") for word in ("Dog", "Cat")))
    expected = VERSION_1.format("".join(unit.format(word, TARGET.format(word.upper())) for word in ("Dog", "Cat")))
    assert run_stub(source, "xliff").text == expected
    source = source.replace("<target>Cat", "<target>Katze")
    assert run_stub(source, "xliff").text == source
