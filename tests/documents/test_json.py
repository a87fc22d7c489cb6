import json

import pytest
from stub_translator import run_stub


def test_only_messages_change():
    source = """{
\t"$schema": "schema", "size": 1.50, "on": true, "menu": {"items": ["Open", "say \\"hi\\""], "description": "help"},
\t"extension": {"message": "hi $USER$", "description": "hint", "placeholders": {"user": {"content": "$1 x"}}},
\t"@@locale": "en", "@title": {"description": "hint"}, "link": "$t(menu.items) {{count}}"
}"""
    expected = source.replace('"en"', '"de"')
    for message in '"Open"', "say", '"hi ', '"hi\\', '"help"':
        expected = expected.replace(message, message.upper())
    assert run_stub(source, "json", language="de").text == expected


@pytest.mark.parametrize(
    ("message", "model", "expected"),
    [
        (
            "{n, plural, =0 {none} one {{name} has # dog} other {# dogs}}",
            {"none": "keine", "{1} has {2} dog": "{2} Hund hat {1}", "{1} dogs": "{1} Hunde"},
            "{n, plural, =0 {keine} one {# Hund hat {name}} other {# Hunde}}",
        ),
        ("car | {n, number} cars", {"car": "Auto", "{1} cars": "{1} Autos"}, "Auto | {n, number} Autos"),
        ("the {name}", {"the {1}": "l'{1}"}, "l’{name}"),
        ("See <1>this</1>", {"See <g1>this</g1>": "<g1>Das</g1> sehen"}, "<1>Das</1> sehen"),
        ("Hello", lambda _: '", "key": "', '", "key": "'),
        ("Hello", lambda _: "{{secret}}", "Hello"),
    ],
)
def test_message_syntax_survives(message, model, expected):
    assert json.loads(run_stub(json.dumps({"a": message}), "json", model).text) == {"a": expected}


def test_settings_are_copied_and_a_description_for_users_is_translated():
    template = '{{"defaultLocale": "it", "icon": "home", "language": "{0}", '
    template += '"error": {{"message": "{0}", "description": "{0}"}}}}'
    assert run_stub(template.format("Dog"), "json").text == template.format("DOG")


def test_identifier_is_reported_unless_its_key_shows_that_it_is_text():
    settings = {"mode": "dark", "sizes": ["small"], "currency": "USD", "error": "NOT_FOUND"}
    messages = {"saveLabel": "store", "unit_day": "days", "files_one": "item", "status": "Active", "hint2": "try again"}
    document = run_stub(json.dumps(settings | messages), "json")
    assert json.loads(document.text) == settings | {key: value.upper() for key, value in messages.items()}
    assert [segment.source for segment in document.untranslated] == ["dark", "small", "USD", "NOT_FOUND"]
    assert run_stub('{"mode": "dark"}', "json", memory={"dark": "dunkel"}).text == '{"mode": "dunkel"}'
    assert '"DARK"' in run_stub('{"@@locale": "en", "mode": "dark"}', "json").text


def test_notes_for_translators_are_copied():
    template = '{{"_comment": "a note", "a": {{"string": "{}", "context": "a page", "developer_comment": "a note"}}}}'
    assert run_stub(template.format("Dog"), "json").text == template.format("DOG")
