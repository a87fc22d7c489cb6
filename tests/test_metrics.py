import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.gleu_score import corpus_gleu

from gnmt_tf.metrics import compute_bleu, compute_gleu, compute_scores, select_tokenizer

SENTENCE = st.lists(st.sampled_from("abc"), max_size=9)


@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=5))
def test_gleu_equals_nltk(pairs):
    translations, references = zip(*pairs, strict=True)
    expected = 100 * corpus_gleu([[reference] for reference in references], translations)
    assert compute_gleu(translations, references) == pytest.approx(expected)


@pytest.mark.parametrize("tokenize", ["13a", "none"])
def test_bleu_and_chrf_equal_sacrebleu(tokenize):
    translations, references = ["Der Hund läuft, weil es regnet.", "Ja"], ["Der Hund läuft, weil es schneit.", "Ja!"]
    scores = compute_scores(translations, references, tokenize)
    assert scores.bleu == sacrebleu.corpus_bleu(translations, [references], tokenize=tokenize).score
    assert scores.chrf == sacrebleu.corpus_chrf(translations, [references]).score
    assert scores.bleu_signature.startswith(f"nrefs:1|case:mixed|eff:no|tok:{tokenize}|")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("Ich habe ein rotes Buch gekauft.", "13a"),
        ("Я купил красную книгу.", "13a"),
        ("मैंने एक लाल किताब खरीदी।", "13a"),
        ("اشتريت كتابا أحمر اللون.", "13a"),
        ("Tôi đã mua một quyển sách đỏ.", "13a"),
        ("Beijing (北京) is the capital of China.", "13a"),
        ("1 2 3 4", "13a"),
        ("我买了一本红色的书。", "zh"),
        ("无法打开 {filename}，请重启 Firefox。", "zh"),
        ("私は赤い本を買いました。", "char"),
        ("東京都知事選挙の結果が発表された。", "char"),
        ("나는 빨간 책을 샀다.", "char"),
        ("ฉันซื้อหนังสือสีแดง", "char"),
        ("ខ្ញុំបានទិញសៀវភៅក្រហម", "char"),
        ("ຂ້ອຍຊື້ປຶ້ມສີແດງ", "char"),
        ("ကျွန်တော် စာအုပ်ဝယ်ခဲ့တယ်။", "char"),
        ("ངས་དེབ་དམར་པོ་ཞིག་ཉོས།", "char"),
    ],
)
def test_selected_tokenizer_gives_partial_credit(reference, expected):
    assert select_tokenizer([reference]) == expected
    assert 40 < compute_bleu([f"{reference[:-1]} x"], [reference], expected) < 100


def test_bleu_of_perfect_glossary_is_100():
    references = ["Hund", "rote Katze", "Vogel"]
    assert compute_bleu(references, references, "13a") == pytest.approx(100)
    assert 0 < compute_bleu(["Hund", "rote Katze", "Baum"], references, "13a") < 100
