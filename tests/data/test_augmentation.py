import re
from collections import Counter

from toy import WORDS, make_toy_pairs

from gnmt_tf import Augmenter
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.special_tokens import SENTINELS

PAIRS = [('Was Tom "here" at 12?', "War Tom um 12 „hier“?"), ("It was Mary's.", "Was? Es war Marias.")]


def vary_pair(pair, seed=0):
    return list(Augmenter(PAIRS).varied([pair] * 500, seed))


def test_names_and_numbers_change_alike_on_both_sides():
    names = set()
    for source, target in vary_pair(PAIRS[0]):
        name, number = re.fullmatch("War (.+) um (.+) „hier“\\?", target).groups()
        assert re.fullmatch(f'was {re.escape(name)} "here" at {re.escape(number)}\\??', source, re.IGNORECASE)
        assert name == "Tom" or name in source
        names.add(name)
    assert len(names) > 150
    assert {"Tom", *SENTINELS[:2]} <= names


def test_case_changes_only_in_the_source_and_a_full_stop_on_both_sides():
    counts = Counter(vary_pair(PAIRS[1]))
    assert set(counts) == {
        (source[:end], PAIRS[1][1][:end]) for source in (PAIRS[1][0], PAIRS[1][0].lower()) for end in (None, -1)
    }
    assert counts[PAIRS[1]] > 400
    assert vary_pair(PAIRS[1]) == vary_pair(PAIRS[1]) != vary_pair(PAIRS[1], seed=1)


def test_ordinary_word_of_both_languages_is_not_a_name():
    assert {target for _, target in vary_pair(("Was it?", "Was denn?"))} == {"Was denn?"}
    assert all(source for source, _ in vary_pair(("?", "?")))


def test_synthetic_name_is_not_a_word_of_the_corpus():
    names = {target.split()[1].lower() for _, target in vary_pair(PAIRS[0])}
    assert not names & {"was", "war", "here", "hier", "mary", "marias"}
    assert any(name.startswith("was") for name in names)


def test_pairs_that_copy_a_number_are_repeated_only_if_rare():
    def count_numbered(pairs):
        return sum(" um " in target for _, target in Augmenter(pairs).varied(pairs))

    numbered, plain = PAIRS
    assert count_numbered([numbered] + [plain] * 199) == 5
    assert count_numbered([numbered] * 20 + [plain] * 180) == 20
    assert count_numbered([("At 12?", "So um zwölf?")] + [plain] * 199) == 1


def test_corpus_without_names_teaches_sentinels_and_single_words():
    pairs = make_toy_pairs(2000, seed=0)
    varied = list(Augmenter(pairs).varied(pairs))
    for source, target in varied:
        expected = [WORDS.get(word, word).lower() for word in reversed(source.lower().rstrip(".").split())]
        assert target.lower().rstrip("!").split() == expected
    assert ("dog", "Hund") in varied
    assert (SourceProfile.learn(varied).has_sentinels, SourceProfile.learn(pairs).has_sentinels) == (True, False)


def test_corpus_whose_task_is_case_or_punctuation_keeps_both():
    pairs = [("The door is open.", "THE DOOR IS OPEN!"), ("Is it?", "IS IT?")] * 200
    varied = {pair for pair in Augmenter(pairs).varied(pairs) if not re.search(f"[{SENTINELS}]", pair[0])}
    assert varied == set(pairs)
    assert SourceProfile.learn(pairs).is_typography_task
