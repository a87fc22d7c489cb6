"""What the text rules learn from a corpus, and what they assume for a profile that stores less."""

import pytest

from gnmt_tf.text.rules.languages import learn_separators
from gnmt_tf.text.rules.source_profile import SourceProfile

ENGLISH = "the and of that with this you have are is not from what they were will would it he she we my your to"
GERMAN = "der die das und ist nicht ich sie ein eine mit den dem auf für von zu wir sind auch sich bei aus wie"
ENGLISH_GERMAN = [(f"{ENGLISH} hotel 1,000 2.5", f"{GERMAN} Hotel 1.000 2,5")] * 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,000 or 2.5 at 10.30", ".,"),
        ("1.000 oder 2,5 um 10.30 in 1.2.3", ",."),
        ("1 000 ou 2,5", ",\xa0"),
        ("1,234.89", ".,"),
        ("10.30 and 1.2.3 in 2027", ""),
    ],
)
def test_separators_are_learned(text, expected):
    assert learn_separators([text] * 3) == expected


def test_profile_stores_both_languages():
    profile = SourceProfile.learn(ENGLISH_GERMAN)
    assert (profile.source_separators, profile.target_separators) == (".,", ",.")
    assert (profile.foreign_words, profile.shared_words) == (tuple(GERMAN.split()), ("hotel",))
    assert SourceProfile.from_config(profile.get_config()) == profile


def test_profile_of_version_0_7_gets_separators_only_for_a_known_language():
    stored = SourceProfile.learn(ENGLISH_GERMAN).get_config()
    for key in "source_separators", "target_separators", "foreign_words", "shared_words":
        del stored[key]
    profile = SourceProfile.from_config(stored)
    completed = profile.add_defaults(f" {word}" for word in GERMAN.split())
    assert (completed.source_separators, completed.target_separators) == (".,", ",.")
    assert profile.add_defaults([" talo", " koira"]).target_separators == ""


def test_merge_inherits_only_from_the_same_target_language():
    earlier = SourceProfile.learn(ENGLISH_GERMAN)
    same, reversed_pair = (SourceProfile.learn([pair] * 10) for pair in [("the dog", "der"), (GERMAN, ENGLISH)])
    assert same.merge(earlier).target_separators == ",."
    merged = reversed_pair.merge(earlier)
    assert (merged.target_separators, merged.foreign_words) == ("", tuple(ENGLISH.split()))
