"""CLDR's plural categories, and the branch of a source message that each of them translates."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from gnmt_tf.formats.icu import Branch

SAMPLED_NUMBERS = range(201)
GENERAL_NUMBER = 25  # has the general plural form in most languages
_CATEGORIES = "zero", "one", "two", "few", "many", "other"


@cache
def get_plural_numbers(language: str | None, *, is_ordinal: bool = False) -> dict[str, list[int]]:
    """Map each category of `language` to its `SAMPLED_NUMBERS`. The result is empty for an unknown language."""
    if not language:
        return {}
    from babel import Locale, UnknownLocaleError

    for name in language.replace("-", "_"), re.split("[-_@.]", language)[0]:
        try:
            locale = Locale.parse(name)
        except UnknownLocaleError, ValueError:
            continue
        rule = locale.ordinal_form if is_ordinal else locale.plural_form
        categories = [category for category in _CATEGORIES if category in {*rule.tags, "other"}]
        return {category: [number for number in SAMPLED_NUMBERS if rule(number) == category] for category in categories}
    return {}


def select_plural_branches[T](
    sources: Mapping[str, T], numbers: Mapping[str, list[int]], find_arguments: Callable[[T], set[str]]
) -> list[Branch]:
    """Return a branch for each category in `numbers`, or else for each of `sources`, which are keyed by category."""
    if not numbers or "other" not in sources:
        return [Branch(category, category) for category in sources]
    has_many_forms = sum(map(bool, numbers.values())) > 2
    branches = []
    for category, values in numbers.items():
        # The form for 1 can also be the form for 21, as in Russian, and then "One file" would be wrong.
        is_usable = category in sources and (
            len(values) <= 1 or find_arguments(sources[category]) >= find_arguments(sources["other"])
        )
        source_category = category if is_usable else "other"
        # A placeholder does not tell the model which of several plural forms to write, so it receives a number.
        samples = [number for number in (GENERAL_NUMBER, *range(2, len(SAMPLED_NUMBERS)), 0) if number in values]
        needs_sample = samples and source_category != "one" and (has_many_forms or category == "one")
        branches.append(Branch(category, source_category, samples[0] if needs_sample else None))
    return branches
