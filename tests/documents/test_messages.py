"""The syntax that all catalogues share, by the example of JSON."""

import json

import pytest
from stub_translator import run_stub, to_upper_case


def translate_message(message, model=to_upper_case, language="de"):
    document = run_stub(json.dumps([message]), "json", model, language=language)
    return json.loads(document.text)[0], [segment.reason for segment in document.untranslated]


@pytest.mark.parametrize(
    ("message", "model", "expected"),
    [
        (
            "{n, plural, one {# day} other {# days}} ago",
            {"{1} day ago": "Vor {1} Tag", "{1} days ago": "Vor {1} Tagen"},
            "{n, plural, one {Vor # Tag} other {Vor # Tagen}}",
        ),
        (
            "{g, select, female {She} other {They}} opened it.",
            {"She opened it.": "Sie öffnete es.", "They opened it.": "Sie öffneten es."},
            "{g, select, female {Sie öffnete es.} other {Sie öffneten es.}}",
        ),
        (
            "{n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}} floor",
            {"25th floor": "25. Stock"},
            "{n, selectordinal, other {#. Stock}}",
        ),
        (
            "There {0,choice,0#are none|1#is one|1<are {0}} here",
            to_upper_case,
            "{0,choice,0#THERE ARE NONE HERE|1#THERE IS ONE HERE|1<THERE ARE {0} HERE}",
        ),
        (
            "there {n,plural,one{is}other{are}} {n,plural,one{# bug}other{# bugs}}",
            to_upper_case,
            "{n, plural, one {THERE IS # BUG} other {THERE ARE # BUGS}}",
        ),
        (
            "{a, plural, other {# cats}} and {b, plural, offset:1 =0 {none} other {# dogs}}",
            to_upper_case,
            "{a, plural, one {B} other {B}}".replace(
                "B",
                "{b, plural, offset:1 =0 {{a, number} CATS AND NONE} one {{a, number} CATS AND # DOGS}"
                " other {{a, number} CATS AND # DOGS}}",
            ),
        ),
        (
            "<b>it''s #{n, plural, one {a '{x}'} other {b}}</b>",
            to_upper_case,
            "{n, plural, one {<b>IT’S '#'A '{x}'</b>} other {<b>IT’S '#'B</b>}}",
        ),
    ],
)
def test_each_branch_is_a_whole_sentence(message, model, expected):
    assert translate_message(message, model) == (expected, [])


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("ja", "=1 {ONE FILE} other {# FILES}"),
        ("fr", "=1 {ONE FILE} one {# FILES} many {# FILES} other {# FILES}"),
        ("pl", "one {ONE FILE} few {# FILES} many {# FILES} other {# FILES}"),
        ("ar", "zero {# FILES} one {ONE FILE} two {# FILES} few {# FILES} many {# FILES} other {# FILES}"),
        (None, "one {ONE FILE} other {# FILES}"),
    ],
)
def test_plural_has_the_categories_of_the_target_language(language, expected):
    message = "{n, plural, one {One file} other {# files}}"
    assert translate_message(message, language=language) == (f"{{n, plural, {expected}}}", [])


def test_model_receives_a_number_of_each_category_and_else_the_placeholder():
    model = {"{1} file": "{1} plik", "2 files": "2 pliki", "25 files": "dwadzieścia pięć", "{1} files": "{1} plików"}
    expected = "{n, plural, one {# plik} few {# pliki} many {# plików} other {# plików}}"
    assert translate_message("{n, plural, one {# file} other {# files}}", model, "pl") == (expected, [])


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("{n, plural, one {a dog}}", "not valid MessageFormat"),
        ("{n, plural, one {a dog} other {dogs}", "not valid MessageFormat"),
        ("{n, select, other {dogs}} and }", "not paired"),
        (".match $n\n* {{dogs}}", ".match is not supported"),
        ("{{PLURAL:$1|a dog|dogs}}", "not supported"),
        ("See `the dog <https://example.org>`_", "not supported"),
        ("A B<big dog>", "not supported"),
        ("Hello {name", "not part of a known placeholder"),
        ("{n, plural, offset:1 other {# dogs}} {g, select, other {bark}}", "offset"),
        ("{a, select, x {a dog} other {b}} {b, select, x {a} other {b}} " * 10, "exceed 100,000 characters"),
        ("{a, select, other {" * 65 + "dog" + "}}" * 65, "nested more than 64"),
        ("{n, selectordinal, other {#th}} floor", "ordinal"),
    ],
    ids=lambda value: value[:30],
)
def test_message_that_cannot_be_translated_is_untouched_and_reported(message, reason):
    actual, [actual_reason] = translate_message(message, lambda text: text.replace("floor", "Stock"))
    assert actual == message
    assert reason in actual_reason


@pytest.mark.parametrize(
    "code",
    [
        *["%name%", "%1%", "%[1]s", "%1$tA", "%#@files@", "%arg", "%<name>s", "^1", ":name", "__name__", "[[user]]"],
        *["$$5.99", "$$$AMOUNT$", "''{0}''", "'{name}'", "%%name%%", "##name##", "*|NAME|*", "$(name)", "@:(a.b)"],
    ],
)
def test_placeholder_does_not_reach_the_model(code):
    assert translate_message(f"Delete {code}?", {"Delete {1}?": "{1} löschen?"}) == (f"{code} löschen?", [])


@pytest.mark.parametrize(
    "template",
    [
        "{{0}} {0}|[1,19] {0}|[20,*] {0}",
        "{{0}} {0}|]1,Inf[ {0} %count%",
        "{0} ^[%lld {0}](inflect: true)",
        "{0} [{0}](https://example.org/dog) {0}",
    ],
)
def test_only_the_words_of_a_message_change(template):
    assert translate_message(template.format("dog")) == (template.format("DOG"), [])


@pytest.mark.parametrize(
    ("message", "output", "expected"),
    [
        ("It's the turn of {name}", "Au tour d'{1}", "Au tour d’{name}"),
        ("Set 'x' to {n}", "'x' auf {1}", "'x' auf {n}"),
        ("It's {{name}}", "C'est {1}", "C'est {{name}}"),
        ("%d files", "{1}-Dateien", "%d Dateien"),
        ("{count} files", "{1}-Dateien", "{count} Dateien"),
        ("%s files", "{1}-Dateien", "%s-Dateien"),
        ("A %d-day trial", "Ein {1}-Tage-Test", "Ein %d-Tage-Test"),
    ],
)
def test_punctuation_beside_a_placeholder_is_valid(message, output, expected):
    assert translate_message(message, lambda _: output) == (expected, [])


@pytest.mark.parametrize("value", ["en", "en-US", "rtl", "MMM d, yyyy", "h:mm a", "yyyy-MM-dd'T'HH:mm", "default:LTR"])
def test_setting_is_copied(value):
    assert translate_message(value, {}) == (value, [])


@pytest.mark.parametrize("value", ["no", "Add", "Do", "a", "Yes, add", "Day", "[Add item]", "'Save'"])
def test_short_word_is_not_a_setting(value):
    assert translate_message(value, lambda _: "Wort") == ("Wort", [])
