"""The text rules of the graph, around a scripted model whose answers are known."""

import itertools
import random
import string
import unicodedata
from dataclasses import replace

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scripted_model import echo, get_scripted_translator, reverse_words

from gnmt_tf import UserError
from gnmt_tf.graph.rules.lexer import classify_characters, split_into_tokens
from gnmt_tf.graph.rules.word_table import CaseMap, WordTable
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.word_statistics import MAX_WORD_COUNT

SENTENCES = [
    "I don't know if the door is open.",
    "We saw that Tom said it's not very far to the station in Zürich.",
    "They told us the US and NATO will pay its bill, and I'm glad they go to bed.",
    "He met Bill at the café on the first floor.",
    "She said he was tired, so thank you very much.",
    "The bill is here; do not touch the red dog and the old cat or call me now!",
    'It is raining, and "the children" are sleeping (where it is true)?',
    "They paid $5, €6 or 7% for 8 km & more in März.",
]


def make_profile():
    profile = SourceProfile.learn([(sentence, "1") for sentence in SENTENCES * 30])
    characters = profile.characters + string.ascii_letters + string.digits + ":/[]-+°ệ你好我很。！한"
    return replace(profile, characters=characters, has_sentinels=True, max_sentence_bytes=200)


def make_profile_without_sentinels():
    return replace(make_profile(), has_sentinels=False)


@pytest.fixture(scope="module")
def model():
    return get_scripted_translator(make_profile)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Smith paid $3.50 in St. Louis.", "Really?", "Yes!"],
        ['"Where are you?" he asked.', "She is 25.", "Tom is not."],
        ["I am tired.", "go to bed."],
        ["We need approx. 5 chairs by 5 p.m. Monday.", "It was J. R. Smith.", "So do I.", "The end..."],
        ["a dog , e.g. this one , is sleeping .", "a cat is not ."],
        ["Wait... what is that?", "no idea"],
    ],
)
def test_paragraph_is_translated_sentence_by_sentence(model, sentences):
    line = " ".join(sentences)
    assert model.get_inputs(line) == sentences
    model.script = echo
    assert model.translator.search([line]) == [[(line, -len(sentences), False)]]


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        (
            '"Red dog. Old cat. Big bird." (Blue tree. Old road.)',
            ["Red dog.", "Old cat.", "Big bird.", "Blue tree.", "Old road."],
        ),
        ("It is raining.The children are sleeping.", ["It is raining.", "The children are sleeping."]),
        ("Is it true?My dog is sick!Where is it?", ["Is it true?", "My dog is sick!", "Where is it?"]),
        ("你好。我很好！", ["你好。", "我很好！"]),
        ("Come home.<br/>It is late.<p>Go</p>", ["Come home.", "It is late.", "Go"]),
        ("(Laughs) The dog is red. Warning: Do not go.", ["(Laughs)", "The dog is red.", "Warning:", "Do not go."]),
        ("Home | Red dog | Go", ["Home", "Red dog", "Go"]),
        ("Yes\tNo\n- Maybe", ["Yes", "No", "Maybe"]),
        ("* * * 3.14 😀 https://example.org", []),
    ],
)
def test_sentences_are_found_in_quotes_and_without_spaces(model, line, sentences):
    assert model.get_inputs(line) == sentences


def test_target_script_decides_the_space_between_sentences(model):
    assert model.translate("你好。我很好！", lambda text: "Hi.") == "Hi. Hi."
    assert model.translate("Red dog. Old cat.", lambda text: "你好。") == "你好。你好。"


def test_long_sentence_is_cut_at_a_clause_or_into_equal_chunks(model):
    clauses = ["red dog and old cat " * 7 + "first;", "other one, " * 14 + "last."]
    assert model.get_inputs(" ".join(clauses)) == clauses
    words = ["".join(letters) for letters in itertools.product("abcde", repeat=3)]
    chunks = model.get_inputs(" ".join(words))
    assert (len(chunks), " ".join(chunks)) == (3, " ".join(words))
    assert max(map(len, chunks)) - min(map(len, chunks)) <= 8


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("DO NOT TOUCH THE DOG IN ZÜRICH!", "Do not touch the dog in Zürich!"),
        ("NATO MET TOM AND XAVIER.", "NATO met Tom and Xavier."),
        ("Do Not Touch The Dog in Zürich", "Do not touch the dog in Zürich"),
        ("Thank You", "Thank you"),
        ("Do NOT touch the US dog. DON'T go.", "Do not touch the US dog.|Don't go."),
        ("He met Bill.", "He met Bill."),
        ("plan-B is 3-D", "plan-B is 3-D"),
        ("dont touch its dog, im Tom. Im glad", "don't touch its dog, i'm Tom.|I'm glad"),
        ("I don´t, don`t, donʼt, don’t or don&#39;t", "I don't, don't, don't, don't or don't"),
        ("The ﬁrst ﬂoor e‑mail is “open”…", 'The first floor e-mail is "open"...'),
        ("Ｗｈｅｒｅ ｉｓ ｉｔ？", "Where is it?"),
        (unicodedata.normalize("NFD", "The café in Zürich, việt 한"), "The café in Zürich, việt 한"),
        ("the\xa0 do\xador\u200bis\x07 \x01open", "the door is open"),
    ],
)
def test_model_reads_typed_text_as_plain_text(model, typed, plain):
    assert model.get_inputs(typed) == plain.split("|")


def test_word_table_finds_every_word_of_a_full_profile():
    rng = random.Random(0)
    words = {"".join(rng.choices(string.ascii_lowercase, k=7)): index % 63 + 1 for index in range(MAX_WORD_COUNT)}
    table = WordTable(replace(make_profile(), word_flags=words), CaseMap(string.ascii_letters))
    codes = tf.constant(list(b"\0" + " ".join(words).encode() + b"\0"))
    flags = table.look_up(split_into_tokens(codes, classify_characters(codes))).flags.numpy()
    assert flags[flags > 0].tolist() == list(words.values())


def test_all_capitals_come_back_as_capitals(model):
    line = "DO NOT TOUCH https://example.org/a NOW. Do NOT touch it."
    assert model.translate(line, lambda text: text.replace("touch", "größe")) == (
        "DO NOT GRÖẞE https://example.org/a NOW. Do not größe it."
    )


@pytest.mark.parametrize(
    "span",
    [
        *["https://a.example/b?c=D.E_(f)", "s3://bucket/file.txt", "www.example.org", "http://[::1]:80/?a[]=1&b=2"],
        *["mailto:a@b.de", "a.b@example.org", "o'brié@müller.de", "example.com", "config.yaml", "src/main.py"],
        *["/usr/local/bin", "~/notes", r"C:\Users\Tom", "`ls  -l. Go`", "<code>a b</code>", "snake_case", "--force"],
        *[
            "%s",
            "%1$s",
            "%(name)s",
            "%.2f",
            "{0}",
            "{user name}",
            "{{name}}",
            "${HOME}",
            "$USER",
            ":name",
            "[NAME]",
            "@tom",
        ],
        *["v2.10.3-rc1", "1.2-beta.4", "Ctrl+Alt+F4", "{n, plural, one {# dog} other {# dogs}}"],
        *['"%s"', "'{0}'", "<%s>", "--jobs=NUM", "-v"],
        *["Łukasz", "Nuño Dvořák", "Привет, мир", "สวัสดี", "£45", "caf&eacute;", "×", "&amp;"],
    ],
)
def test_protected_span_takes_the_position_of_its_sentinel(model, span):
    assert model.translate(f"red {span} old cat.", reverse_words) == f"ccat oold {span} rred."
    assert model.inputs == ["red \x01 old cat."]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("red dog 😀", "ddog rred 😀"),
        ("👨‍👩‍👧 🇩🇪 red dog.", "👨‍👩‍👧 🇩🇪 ddog rred."),
        ("red dog ❤️.", "ddog rred ❤️."),
        ("big 😀 red dog.", "ddog rred bbig 😀."),
        ("big red😀dog.", "ddog rred😀 bbig."),
        ("Acme™ sold red shoes.", "sshoes rred ssold AAcme™."),
        ("big <b>red</b> dog.", "ddog <b>rred</b> bbig."),
        ('<a href="/a b">big <i>red</i></a> old <u>dog</u>.', '<u>ddog</u> oold <a href="/a b"><i>rred</i> bbig</a>.'),
        ("<i>Where are you?</i>", "<i>yyou aare WWhere?</i>"),
        ("big **red old** dog.", "ddog **oold rred** bbig."),
        ("big [red old](http://a.b/c) dog.", "ddog [oold rred](http://a.b/c) bbig."),
        ("big <b>{0}</b> dog <img src=x/>.", "ddog <b>{0}</b> bbig <img src=x/>."),
        ("big (http://a.b/c) dog.", "ddog (http://a.b/c) bbig."),
        ("big (red old) dog.", "ddog (oold rred) bbig."),
        ("<b>Red dog. Old cat.</b>", "<b>ddog RRed. ccat OOld.</b>"),
        ("    red dog.\t17\told cat.  \r\n\n", "    ddog rred.\t17\tccat oold.  \r\n\n"),
        *((f"{marker} red dog.", f"{marker} ddog rred.") for marker in ["-", "*", "•", "##", "1.", "a)", "(1)", "> -"]),
    ],
)
def test_markup_and_layout_follow_their_words(model, line, expected):
    assert model.translate(line, reverse_words) == expected


@pytest.mark.parametrize(
    ("number", "written"),
    [
        ("1,299.99", "1.299,99"),
        ("1,250", "1\xa0250"),
        ("€700", "700 €"),
        ("-15", "−15"),
        ("7%", "7 %"),
        ("10th", "10."),
        ("10-20", "10–20"),
        ("12", "١٢"),
        ("5 km", "5 km"),
    ],
)
def test_localized_number_is_accepted(model, number, written):
    assert model.translate(f"red {number} dog", lambda text: f"rot {written} Hund") == f"rot {written} Hund"
    assert len(model.inputs) == 1


@pytest.mark.parametrize(
    ("number", "written"),
    [
        *[
            ("€700", "7000 €"),
            ("€700", "700 Dollar"),
            ("€700", "700 $"),
            ("$9.99", "$999"),
            ("-15", "15"),
            ("15", "-15"),
        ],
        *[("2.5 mg", "2,5 g"), ("70°F", "70 Grad"), ("10-20", "20-10"), ("1.2.3", "1.23"), ("3:30 pm", "3:30 Uhr")],
        *[
            ("+1 202 555 0143", "+1 555 202 0143"),
            ("2027-01-06", "2027-06-01"),
            ("25", "25 25"),
            ("25", ""),
            (".5", "5"),
        ],
    ],
)
def test_changed_number_is_decoded_again_with_a_sentinel(model, number, written):
    def script(text):
        return "rot \x01 Hund 3" if "\x01" in text else f"rot {written} Hund"

    assert model.translate(f"red {number} dog", script) == f"rot {number} Hund"


def test_brackets_stay_around_a_span_whatever_its_sentinel_attends_to(model, monkeypatch):
    monkeypatch.setattr(model, "has_attention", False)
    assert model.translate("red old (%s) dog", lambda text: "a b c \x01 d") == "a b c (%s) d"


def test_tags_enclose_a_word_whose_elided_article_attends_elsewhere(model):
    assert model.translate("the old <b>station</b> is", lambda text: "l'station is old") == "<b>l'station</b> is old"


def test_currency_signs_cannot_change_places(model):
    def script(text):
        return text.replace("€5 and $6", "$5 and €6")

    assert model.translate("pay €5 and $6 now", script) == "pay €5 and $6 now"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a \x01 b", "a {0} {1} b"),
        ("a \x02 b \x01 c \x01 \x05", "a {1} b {0} c"),
        ("a \x01 \x02 b \x01.", "a {0} {1} b."),
        ("a\x01\x02b", "a {0} {1} b"),
    ],
)
def test_each_span_is_copied_once_whatever_the_model_writes(model, written, expected):
    assert model.translate("a {0} {1} b", lambda text: written) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("sehr sehr sehr sehr gut.", "sehr sehr gut."),
        ("Es ist gut, ist gut, ist gut, ist gut.", "Es ist gut, ist gut."),
        ("gut <script>x</script>", "gut script x /script"),
        ("gut \udcc3 a\udc80b\x1b", "gut ab"),
        (" . ", "very good"),
    ],
)
def test_degenerate_output_is_repaired(model, written, expected):
    assert model.translate("very good", lambda text: written) == expected


def test_repetition_in_the_source_is_kept(model):
    assert model.translate("no no no no") == "no no no no"


def test_without_sentinels_spans_are_placed_by_attention():
    model = get_scripted_translator(make_profile_without_sentinels)
    assert model.translate("see it https://a.example/b now.", reverse_words) == "nnow iit https://a.example/b ssee."
    assert model.inputs == ["see it now."]
    assert model.translate("big <b>{0}</b> red dog (£5).", reverse_words) == "ddog rred bbig <b>{0}</b> (£5)."


fragments = st.sampled_from(
    [
        " ",
        " ",
        ". ",
        "Ab",
        "cd",
        "。",
        "😀",
        "я",
        "語",
        "http://e.f",
        "(",
        ")",
        '"',
        "<b>",
        "</b>",
        "12",
        "\t",
        "{x}",
        "*",
    ]
)


@given(st.lists(fragments, max_size=30).map("".join), st.sampled_from([1, 1, 1, 40]))
def test_echoing_model_loses_no_character(model, text, repeat_count):
    line = "".join(f"{text} w{'aeiou'[index % 5]}{'bcdfghjk'[index % 8]} " for index in range(repeat_count))
    model.script = echo
    ((best,),) = model.translator.align([line])
    assert sorted("".join(best.text.split())) == sorted("".join(line.split()))
    assert [target for _, target in best.alignment] == list(range(len(best.text.split())))
    assert all(0 <= source < len(line.split()) for source, _ in best.alignment)


def test_alignments_count_the_words_of_the_whole_line(model):
    model.script = reverse_words
    ((best,),) = model.translator.align(["Zürich  😀 red dog. Old cat."])
    assert best.text == "ddog rred ZZürich 😀. ccat OOld."
    assert best.alignment == [(3, 0), (2, 1), (0, 2), (1, 3), (5, 4), (4, 5)]


@pytest.mark.parametrize("gap", [" ", " " * 600], ids=["in the graph", "across chunks"])
def test_n_best_of_a_paragraph_are_the_best_sums(model, gap):
    scores = {
        "One.": [-1, -1.5, -9, -10],
        "Two.": [-2, -2.1, -2.3, -2.9],
        "Six.": [-1, -7, -8, -9],
        "Ten.": [-1, -1.25, -5],
    }
    model.script = lambda text: [(f"{text[:-1]}{'abcd'[rank]}.", score) for rank, score in enumerate(scores[text])]
    (ranked,) = model.translator.search([gap.join(scores)], n_best=4)
    expected = sorted(itertools.product(*map(model.script, scores)), key=lambda parts: -sum(s for _, s in parts))[:4]
    assert [hypothesis.text for hypothesis in ranked] == [gap.join(text for text, _ in parts) for parts in expected]
    assert [hypothesis.score for hypothesis in ranked] == pytest.approx(
        [sum(score for _, score in parts) for parts in expected]
    )


def test_n_best_list_has_distinct_texts_with_the_right_numbers(model):
    model.script = lambda text: [("a 5", -1), ("a 5", -2), ("b 6", -3), ("c 5", -4), ("a  5", -5), ("d 5", -6)]
    assert model.translator.search(["red 5"], n_best=3) == [
        [("a 5", -1, False), ("c 5", -4, False), ("d 5", -6, False)]
    ]


def test_output_that_overflows_is_cut_at_a_character_and_reported(model):
    model.script = lambda text: "x" + "".join(chr(0x4E00 + index) for index in range(1400)) + "y"
    with pytest.warns(UserWarning, match="1 of 2 translations met the length limit"):
        text, _ = model.translator.translate(["red", ""])
    assert text == model.script("")[: 1 + 4095 // 3]


def test_glossary_forces_whole_terms_outside_protected_spans(model, tmp_path):
    (tmp_path / "terms.tsv").write_text("red dog\tRothund 2\ndog\tKöter\nBill\tWilli\n")
    line = "Red dog saw Bill, the bill, dogs and a dog at http://a.b/dog."
    expected = "Rothund 2 saw Willi, the bill, dogs and a Köter at http://a.b/dog."
    assert model.translate(line, glossary=tmp_path / "terms.tsv") == expected
    assert model.inputs == ["\x01 saw \x02, the bill, dogs and a \x03 at \x04."]
    assert model.translate("dog", glossary={"dog": "Köter"}) == "Köter"
    (tmp_path / "terms.tsv").write_text("dog\tKöter\ndog\tHund\n")
    with pytest.raises(UserError, match="both 'Köter' and 'Hund'"):
        model.translate("dog", glossary=tmp_path / "terms.tsv")
