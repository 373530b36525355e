"""Finds any of many phrases in lower-case text."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import groupby

# Letters of the scripts that put spaces between words. In the others a phrase may start anywhere.
_LETTERS = "a-z\xdf-\u052f\u1e00-\u1eff"
_LETTER = f"[{_LETTERS}]"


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


def holds_any(phrases: Collection[str]) -> Callable[[str], bool]:
    """Whether `any_phrase` would find one. It tries only the starts of words, in a quarter of the time."""
    spaced = {phrase for phrase in phrases if re.match(_LETTER, phrase)}
    words = re.compile(f"[^{_LETTERS}](?:{any_phrase(spaced, whole_words=False).pattern})(?!{_LETTER})")
    others = any_phrase({*phrases} - spaced)
    return lambda text: bool(words.search(f" {text}") or others.search(text))
