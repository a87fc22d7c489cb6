import pytest
from stub_translator import run_stub, to_upper_case

from gnmt_tf import UserError

WEBVTT = """WEBVTT - Title
Kind: captions

REGION
id:top

STYLE
::cue { color: red }

NOTE a comment

intro
00:00:01.000 --> 00:00:02.000 align:start region:top
<v Tom>salt &amp; <c.loud>pepper</c>

00:00:02.000 --> 00:00:03.000
<v Mary>yes <00:00:02.500>please
"""


def make_subrip(texts, interval_seconds=1):
    times = (f"00:00:{index * interval_seconds:02}" for index in range(len(texts)))
    cues = enumerate(zip(times, texts, strict=True), 7)
    return "".join(f"{number}\n{time},000 --> {time},900 X1:1\n{text}\n\n" for number, (time, text) in cues)


@pytest.mark.parametrize(
    ("cues", "model", "expected"),
    [
        (
            ["{\\an8}<i>If it rains,</i>", "we will stay\nat home.", "Fine."],
            {"If it rains, we will stay at home.": "Wenn es regnet, bleiben wir zu Hause.", "Fine.": "Gut."},
            ["{\\an8}<i>Wenn es regnet,</i>", "bleiben wir\nzu Hause.", "Gut."],
        ),
        (
            ["I <b>like</b> it", "very much."],
            {"I <g1>like</g1> it very much.": "Das <g1>mag ich sehr</g1>."},
            ["Das <b>mag ich</b>", "<b>sehr</b>."],
        ),
        (["- Hi\n- Hello", "- Go", "[music]"], str.upper, ["- HI\n- HELLO", "- GO", "[MUSIC]"]),
        (["-Where?\n-Here."], {"Where?": "Wo?", "Here.": "Hier."}, ["-Wo?\n-Hier."]),
        (["I said...", "…that I go."], {"I said that I go.": "Ich sagte, ich gehe."}, ["Ich sagte,...", "…ich gehe."]),
        (["{b}A dog.{/b}\\NA cat."], to_upper_case, ["{b}A DOG.{/b}\\NA CAT."]),
        (["Thank", "you."], {"Thank you.": "Danke."}, ["Danke.", "Danke."]),
        (["If it rains,", "we stay."], {"If it rains, we stay.": "下雨的话，我们留下。"}, ["下雨的话，", "我们留下。"]),
        (["Hello."], lambda _: "<font color=red>Hallo</font>", ["Hello."]),
        (["Hello."], lambda _: "Hallo\n\n9\nWelt", ["Hallo 9 Welt"]),
    ],
)
def test_sentence_is_translated_whole_and_split_over_its_cues(cues, model, expected):
    assert run_stub(make_subrip(cues), "srt", model).text == make_subrip(expected)


def test_cues_are_not_joined_across_a_pause():
    text = run_stub(make_subrip(["one", "two"], interval_seconds=10), "srt", {"one": "eins", "two": "zwei"}).text
    assert text == make_subrip(["eins", "zwei"], interval_seconds=10)


def test_webvtt_retains_blocks_settings_and_tags():
    model = {"salt & <g1>pepper</g1>": "Salz & <g1>Pfeffer</g1>", "yes": "ja", "please": "<b> -->"}
    expected = WEBVTT.replace("salt", "Salz").replace("pepper", "Pfeffer").replace("yes", "ja")
    assert run_stub(WEBVTT, "vtt", model).text == expected.replace("please", "&lt;b&gt; --&gt;")


@pytest.mark.parametrize(
    ("source", "format"),
    [
        (WEBVTT, "vtt"),
        (make_subrip(["<i>One, two\nthree</i>", "<i>four</i> five <i>six", "♪ seven ♪", "", "1 < 2"]), "srt"),
    ],
)
def test_identity_model_reproduces_the_file(source, format):
    assert run_stub(source, format, str).text == source


@pytest.mark.parametrize(
    ("template", "format"),
    [
        ("1\r00:00:01,000 --> 00:00:02,000\r{0}\r\r2\r00:00:03,000 --> 00:00:04,000\r{0}\r", "srt"),
        ("00:00:01 --> 00:00:02\n{0}\n\n{0}\n2\n0:00:03.5 --> 0:00:04.25\n{0}", "srt"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\n{0}\n00:03.000 --> 00:04.000\n{0}\n\n   \n\nNOTE dog\n", "vtt"),
        ("WEBVTT\n\n0:0:0.0 --> 0:0:3.540\n \n<v Jane>{0}</v>\n", "vtt"),
    ],
)
def test_irregular_layout_is_retained(template, format):
    assert run_stub(template.format("Dog."), format).text == template.format("DOG.")


def test_invalid_times_are_rejected_with_their_line():
    with pytest.raises(UserError, match="line 2 has the invalid times"):
        run_stub("1\n00:00:01,000 --> soon\nDog.\n", "srt")


def test_speaker_marker_of_closed_captions_ends_a_segment():
    model = {"A dog": "Ein Hund", "Yes": "Ja", "No": "Nein"}
    actual = run_stub(make_subrip([">> A dog\n>> Yes", ">> No"]), "srt", model).text
    assert actual == make_subrip([">> Ein Hund\n>> Ja", ">> Nein"])


def test_substation_italics_follow_their_words():
    actual = run_stub(
        make_subrip([r"I {\i1}saw{\i0} it."]), "srt", {"I <g1>saw</g1> it.": "Ich habe es <g1>gesehen</g1>."}
    )
    assert actual.text == make_subrip([r"Ich habe es {\i1}gesehen{\i0}."])
