"""Text as it is searched: without case or accents, and with unspaced scripts cut into pairs."""

import re
import unicodedata
from functools import lru_cache

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: a word cannot be told by the spaces around it.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic points, and what is invisible inside a word.
_IGNORED = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"
)
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")
_LONGEST_CACHED = 24


def fold(text: str) -> str:
    """Afterwards only ASCII punctuation and space part words, and only ASCII letters have case."""
    return text if text.isascii() else _NON_ASCII_RUN.sub(_fold_match, text)


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text.lower()))


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def plain(text: str) -> str:
    """Without case or accents, but not yet cut into words."""
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", _IGNORED.sub("", decomposed).translate(_UNDECOMPOSED))


def _fold_match(match: re.Match[str]) -> str:
    run = match[0]
    return _fold_short_run(run) if len(run) <= _LONGEST_CACHED else _fold_run(run)


def _fold_run(run: str) -> str:
    # Signs become spaces first, or "Acme™" would be indexed as "acmetm".
    signs = {ord(char): " " for char in set(run) if not _is_part_of_word(char)}
    return _UNSPACED_RUN.sub(_pairs, plain(run.translate(signs)))


_fold_short_run = lru_cache(maxsize=20_000)(_fold_run)


def _is_part_of_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN" or _IGNORED.match(char) is not None


def _pairs(match: re.Match[str]) -> str:
    """Each character with the next; the last stands alone, so every character starts a word."""
    run = match[0]
    return f" {' '.join(map(str.__add__, run, run[1:] + ' ', strict=True))}"
