"""The text rules of the graph, around a scripted model whose answers are known."""

import itertools
import random
import re
import string
import unicodedata
from dataclasses import replace

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scripted_model import ScriptedTranslator, echo, reverse_words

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
    filler_words = dict.fromkeys(
        map("".join, itertools.product("qxzjkvwbfg", repeat=3)), 1
    )  # enough to know a language
    return replace(
        profile,
        characters=characters,
        word_flags=filler_words | profile.word_flags,
        has_sentinels=True,
        max_sentence_bytes=200,
        source_separators=".,",
        target_separators=",.",
        foreign_words=("bitte", "tür", "kind", "brot"),
        shared_words=("in", "bill"),
    )


@pytest.fixture(scope="module")
def model():
    return ScriptedTranslator(make_profile())


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Smith paid $3.50 in St. Louis.", "Really?", "Yes!"],
        ['"Where are you?" he asked.', "She is 25.", "Tom is not."],
        ["I am tired.", "go to bed."],
        ["We need 5 chairs by 5 p.m. Monday.", "It was J. R. Smith.", "So do I.", "The end"],
        ["a dog , e.g. this one , is sleeping .", "a cat is not ."],
        ["Gen. Holloway left on Dec. 24 for approx. two hours."],
    ],
)
def test_paragraph_is_translated_sentence_by_sentence(model, sentences):
    line = " ".join(sentences)
    assert model.get_inputs(line) == [
        re.sub(r"\$3.50|5 p.m.|approx.", "\x01", text.replace('"', "")) for text in sentences
    ]
    line = line.replace("3.50", "350")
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
        ("(Laughs) The dog is red. Warning: Do not go.", ["( Laughs)", "The dog is red.", "Warning:", "Do not go."]),
        ("I said it... ...that he was tired. Wait… go", ["I said it", "that he was tired.", "Wait", "go"]),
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
        *(
            (text, text)
            for text in ["plan-B is well-known", "the 21st 10-year-old, e.g. in the 1990s", "the boys' dog"]
        ),
        ("dont touch its dog, im Tom. Im glad", "don't touch its dog, i'm Tom.|I'm glad"),
        ("I don´t, don`t, donʼt, don’t or don&#39;t", "I don't, don't, don't, don't or don't"),
        ("The ﬁrst ﬂoor e‑mail is “open”…", "The first floor e-mail is open"),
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
    flags = table.flags[table.look_up(split_into_tokens(codes, classify_characters(codes))).flag_ids]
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
        *["-rf", ".env", "app.properties", "src/main/user", r"%APPDATA%\home", "%name%", "[[user]]", "__name__", "⌘K"],
        *["e196efe0-c86e-f393-8430-46985e8293b3", "iPhone", "B2B", "COVID-19", "f(g(x))", "a[0]", "%[1]s", "System.It"],
        *["5000 mAh", "27 h", "12 V", "2 tbsp", "8 King Street", "12 rue de la Paix", "Hauptstraße 5", "3:30 pm"],
        *["incl.", "vol.", "2 tbsp."],
        *["172.16.0.1", "2.0.1", "02.11.2026", "1,00,0", "+1 202 555 0143", "*.txt", "../a", "a..b", "default:LTR"],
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
        ("Acme™ sold red shoes.", "sshoes rred ssold Acme™."),
        ("big <b>red</b> dog.", "ddog <b>rred</b> bbig."),
        ('<a href="/a b">big <i>red</i></a> old <u>dog</u>.', '<u>ddog</u> oold <a href="/a b"><i>rred</i> bbig</a>.'),
        ("<i>Where are you?</i>", "<i>yyou aare WWhere?</i>"),
        ("big **red old** dog.", "ddog **oold rred** bbig."),
        ("big [red old](http://a.b/c) dog.", "ddog [oold rred](http://a.b/c) bbig."),
        ("big <b>{0}</b> dog <img src=x/>.", "ddog <b>{0}</b> bbig <img src=x/>."),
        ("big (http://a.b/c) dog.", "ddog (http://a.b/c) bbig."),
        ('big "red old" dog.', 'ddog "oold rred" bbig.'),
        ("big ‘red old’ dog’s.", "ddog's ‘oold rred’ bbig."),
        ('"Red dog. Old cat."', '"ddog RRed. ccat OOld."'),
        ('big "😀" red dog.', 'ddog rred bbig "😀".'),
        ("red dog...", "ddog rred..."),
        ("<b>Red dog. Old cat.</b>", "<b>ddog RRed. ccat OOld.</b>"),
        ("    red dog.\t17\told cat.  \r\n\n", "    ddog rred.\t17\tccat oold.  \r\n\n"),
        *(
            (f"{marker} red dog.", f"{marker} ddog rred.")
            for marker in ["-", "*", "•", "##", "1.", "iv.", "a)", "(1)", "> -"]
        ),
    ],
)
def test_markup_and_layout_follow_their_words(model, line, expected):
    assert model.translate(line, reverse_words) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("red 1,299.99 dog 1,482,907", "red 1.299,99 dog 1.482.907"),
        ("Take 1,000 mg or -2.5 km/h for $5,000.", "Take 1.000 mg or -2,5 km/h for $5.000."),
        ("pay Tom 1,000 or EUR 1.5 for 0.5-1.5 or 7.5%", "pay Tom 1.000 or EUR 1,5 for 0,5-1,5 or 7,5%"),
        ("a 1,000-year plan of 10 000.5 days", "a 1.000-year plan of 10 000,5 days"),
        ("THE DOG IS 2.5 DAYS OLD", "THE DOG IS 2,5 DAYS OLD"),
        ("1,000", "1.000"),
        *(
            (line, line)
            for line in [
                "Python 3.12 is old",
                "Windows 8.1 is old",
                "the version 2.5",
                "on iOS 17.2",
                "1.2 The dog",
                "at 3.30 pm",
            ]
        ),
    ],
)
def test_well_formed_amount_gets_the_target_separators(model, line, expected):
    assert model.translate(line) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((f"red {text} dog", "red 25 dog") for text in ["25", "52", "250", "2.5", "$25", "25 25", "25 %", ""]),
        ("red 25. old 25. dog 25, cat", "red 25. old dog, cat"),
        ("red 25er dog", "red 25er dog"),
        ("red -25 dog", "red - 25 dog"),
    ],
)
def test_number_comes_from_the_source_in_one_search(model, written, expected):
    assert model.translate("red 25 dog", lambda text: written) == expected
    assert model.inputs == ["red 25 dog"]


@pytest.mark.parametrize("numbers", [("5", "3"), ("€5", "$6"), ("12", "10.1.2")])
def test_exchanged_numbers_are_restored_unless_their_neighbours_moved(model, numbers):
    def exchange_numbers(text):
        words = text.split()
        words[1], words[4] = words[4], words[1]
        return " ".join(words)

    line = "pay {} for red {} dogs".format(*numbers)
    assert model.translate(line, exchange_numbers) == line
    assert model.translate(line, reverse_words) == "ddogs {1} rred ffor {0} ppay".format(*numbers)


@pytest.mark.parametrize(
    ("line", "written", "expected"),
    [
        ('"We are tired," he said.', '„We are" tired, he" said.', '"We are tired", he said.'),
        ('"Where is it?" he said.', "Where is it?, he said.", '"Where is it?", he said.'),
        ('"It is cold," he said.', "So is cold, he said.", '"So is cold", he said.'),
        ('red "-rf" dog', "red old dog", 'red "-rf" old dog'),
        ('It is: "The dog"', "So", 'So "So"'),
        ("Save as…", "Save as.", "Save as…"),
        ("big (red old) dog", "dog ( old red) big", "dog (old red) big"),
        ("big (red old) dog", "dog (old red big", "dog (old red) big"),
    ],
)
def test_marks_come_from_the_source(model, line, written, expected):
    assert model.translate(line, lambda text: written) == expected


@pytest.mark.parametrize(
    ("line", "inputs"),
    [
        ("Bitte die Tür 1,000 zumachen.", []),
        ("Das Kind will Brot mit Butter. The dog is red.", ["The dog is red."]),
        ("Je ne suis pas dans le train.", []),
        *((line, [line]) for line in ["Van der Sar is here.", "They read Das Kind in bed.", "Bitte"]),
    ],
)
def test_sentence_in_another_language_is_copied(model, line, inputs):
    assert model.get_inputs(line) == inputs
    assert model.translate(line) == line


def test_brackets_stay_around_a_span_whatever_its_sentinel_attends_to(model, monkeypatch):
    monkeypatch.setattr(model, "has_attention", False)
    assert model.translate("red old (%s) dog", lambda text: "a b c \x01 d") == "a b c (%s) d"


def test_tags_enclose_a_word_whose_elided_article_attends_elsewhere(model):
    assert model.translate("the old <b>station</b> is", lambda text: "l'station is old") == "<b>l'station</b> is old"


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


def test_without_sentinels_spans_are_placed_by_attention(model):
    placeholders = "{0} " * 8  # these take all the sentinels
    for line, expected, model_input in [
        ("see it https://a.example/b now", "nnow iit https://a.example/b ssee", "see it now"),
        ("big <b>{1}</b> red dog", "ddog rred bbig <b>{1}</b>", "big red dog"),
        ("big 1,000.5 km red 3.1.2 dog", "ddog 3.1.2 rred 1.000,5 km bbig", "big 10005 red 312 dog"),
    ]:
        assert model.translate(placeholders + line, reverse_words) == f"{expected} {placeholders.strip()}"
        assert model.inputs[0][16:] == model_input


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
    model.script = lambda text: [("a 5", -1), ("a 5", -2), ("a 5 6", -3), ("c 5", -4), ("a  5", -5), ("d 5", -6)]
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
    assert model.inputs[-1] == "\x01 saw \x02, the bill, dogs and a \x03 at \x04."
    assert model.translate("dog", glossary={"dog": "Köter"}) == "Köter"
    (tmp_path / "terms.tsv").write_text("dog\tKöter\ndog\tHund\n")
    with pytest.raises(UserError, match="both 'Köter' and 'Hund'"):
        model.translate("dog", glossary=tmp_path / "terms.tsv")


@pytest.mark.parametrize(
    ("written", "expected"),
    [("Schlüssels", "Schlüssels"), ("Schlüsselbund", "Schlüssel"), ("Taste", "Schlüssel")],
)
def test_glossary_keeps_a_term_that_the_model_inflects(model, written, expected):
    output = model.translate(
        "the key of the dog", lambda text: text.replace("key", written), glossary={"key": "Schlüssel", "dog": "Köter"}
    )
    assert output == f"the {expected} of the Köter"


PLAIN_WORDS = st.sampled_from(
    ["the", "dog", "The", "Dog", "Tom", "dont", "I'm", "I'M", "well-known", "Bitte", "mit", "it,", ","]
)
SCRIPTS = [reverse_words, lambda text: f"{text} " * 3, lambda text: f"“{text}” 5 ß", lambda text: ".", str.upper]


@given(st.lists(PLAIN_WORDS, min_size=1, max_size=6), st.sampled_from(["", ".", " ?"]), st.sampled_from(SCRIPTS))
def test_plain_sentence_gives_the_same_result_alone_and_in_a_batch(model, words, mark, script):
    line, model.script = " ".join(words) + mark, script
    assert model.translator.align([line])[0] == model.translator.align([line, "x"])[0]
