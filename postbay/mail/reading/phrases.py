"""Finds any of many phrases in lower-case text."""

import re
from collections.abc import Iterable
from itertools import groupby

# Letters of the scripts that put spaces between words. In the others a phrase may start anywhere.
_LETTER = "[a-z\xdf-\u052f\u1e00-\u1eff]"


def any_phrase(phrases: Iterable[str], *, whole_words: bool = True) -> re.Pattern[str]:
    """Branches that start with a plain character let the engine skip ahead to one of them."""
    branches = []
    for first, group in groupby(sorted(phrases, key=lambda p: (p[0], -len(p), p)), key=lambda p: p[0]):
        spaced = whole_words and re.match(_LETTER, first)
        rests = "|".join(re.escape(phrase[1:]) for phrase in group)
        branches.append(
            f"{first}(?<!{_LETTER}.)(?:{rests})(?!{_LETTER})" if spaced else f"{re.escape(first)}(?:{rests})"
        )
    return re.compile("|".join(branches))
