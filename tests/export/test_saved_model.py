"""The SavedModel, as programs without this package read it."""

import pytest
import tensorflow as tf
from email_text import EMAIL_LINES
from toy import ROOT, compute_accuracy, run_python

from gnmt_tf import Translator
from gnmt_tf.limits import INPUT_BYTES

RUN_WITHOUT_PACKAGE = (
    "import runpy, sys; sys.modules.update(dict.fromkeys(['gnmt_tf'])); sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.fixture(scope="module")
def signatures(toy_saved_model):
    return tf.saved_model.load(toy_saved_model).signatures


def call_search(signatures, texts, beam_sizes, n_best_sizes):
    outputs = signatures["search"](
        text=tf.constant(texts, tf.string),
        beam_size=tf.constant(beam_sizes, tf.int32),
        n_best=tf.constant(n_best_sizes, tf.int32),
    )
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def test_saved_model_and_tflite_agree_on_email_text(signatures, toy_tflite):
    texts = signatures["serving_default"](text=tf.constant(list(EMAIL_LINES)))["text"].numpy()
    actual, expected = [text.decode() for text in texts], Translator.load(toy_tflite).translate(EMAIL_LINES)
    mismatches = [pair for pair in zip(actual, expected, strict=True) if pair[0] != pair[1]]
    assert len(mismatches) <= 2, mismatches  # only TFLite quantizes activations, which can decide a near tie
    for line, spans in zip(actual, EMAIL_LINES.values(), strict=True):
        assert all(line.count(span) == 1 for span in spans), line


@pytest.mark.slow
def test_client_requires_only_tensorflow(toy_saved_model, unseen_pairs):
    client = ["-c", RUN_WITHOUT_PACKAGE, ROOT / "export" / "saved_model_client.py", toy_saved_model]
    result = run_python(*client, *(source for source, _ in unseen_pairs), "dog".ljust(INPUT_BYTES))
    assert compute_accuracy(result.stdout.splitlines()[: len(unseen_pairs)], unseen_pairs) >= 0.95
    assert result.stderr.count("length limit") == 1


@pytest.mark.parametrize("texts", [[], ["old cat.", ""]])
def test_default_signature_returns_one_scalar_for_each_text(signatures, texts):
    outputs = signatures["serving_default"](text=tf.constant(texts, tf.string))
    assert {name: tensor.shape for name, tensor in outputs.items()} == {
        name: [len(texts)] for name in ("text", "score", "truncated")
    }


def test_search_accepts_empty_batch(signatures):
    shapes = {name: array.shape for name, array in call_search(signatures, [], [], []).items()}
    assert shapes == {"text": (0, 0), "score": (0, 0), "truncated": (0, 0), "attended": (0, 0, 0)}


def test_merged_requests_get_the_results_of_separate_requests(signatures):
    requests = [("big red dog.", 4, 3), ("old cat.", 1, 1), ("blue bird.", 4, 3), ("old tree.", 2, 2)]
    merged = call_search(signatures, *zip(*requests, strict=True))
    assert merged["text"][:, 0].tolist() == ["Hund rot groß!".encode(), b"Katze alt!", b"Vogel blau!", b"Baum alt!"]
    assert merged["attended"].shape == (4, 3, max(map(len, merged["text"].flat)))
    for row_index, (text, beam_size, n_best) in enumerate(requests):
        expected = call_search(signatures, [text], [beam_size], [n_best])
        assert len(set(expected["text"][0])) == n_best
        assert merged["text"][row_index].tolist() == [*expected["text"][0], *[b""] * (3 - n_best)]
        assert merged["score"][row_index] == pytest.approx([*expected["score"][0], *[-1e9] * (3 - n_best)], abs=1e-4)
        byte_count = expected["attended"].shape[2]
        assert (merged["attended"][row_index, :n_best, :byte_count] == expected["attended"][0]).all()


def test_out_of_range_sizes_do_not_fail_other_requests(signatures):
    outputs = call_search(signatures, ["old cat.", "blue bird."], [-3, 2], [0, 1])
    assert outputs["text"].tolist() == [[b"Katze alt!"], [b"Vogel blau!"]]


def test_input_at_length_limit_sets_truncated(signatures):
    texts = ["old cat.".rjust(size) for size in (INPUT_BYTES - 1, INPUT_BYTES, 2 * INPUT_BYTES)]
    assert signatures["serving_default"](text=tf.constant(texts))["truncated"].numpy().tolist() == [False, True, True]
