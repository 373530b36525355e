"""Finds one-time codes: something shaped like a code, where the words around it say that it is one."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator

from postbay.mail.reading.code_words import (
    OFFER_WORDS,
    ONE_TIME_WORDS,
    RECORD_PURPOSES,
    RECORD_WORDS,
    UNITS,
    code_words,
)
from postbay.mail.reading.phrases import any_phrase, holds_any

MAX_SCANNED_CHARS = 10_000  # a code is the point of its message, so it comes early
MAX_CODES = 5

_CODE_WORDS = code_words("code")
_holds_code_word = holds_any(_CODE_WORDS)
_LABEL = any_phrase(_CODE_WORDS | code_words("other"))
_PURPOSE = any_phrase(code_words("purpose"), whole_words=False)
_OFFER = any_phrase(OFFER_WORDS.split("|"), whole_words=False)
_RECORD = any_phrase(RECORD_WORDS.split("|"))
_ONE_TIME = any_phrase(
    [*code_words("purpose") - RECORD_PURPOSES, *ONE_TIME_WORDS.split("|")], whole_words=False
)
_OFFER_SHAPE = re.compile(r"[A-Z]{4,8}[1-9][05]")  # WELCOME10

_CANDIDATE = re.compile(
    r"""
    (?<![A-Za-z0-9À-ԯ_@/\\#$€£¥₹₽№+=&%~]) (?<![A-Za-z0-9][.-]) (?<![0-9][,:]) (?<![0-9$€£¥₹#№©][ ])
    (?<![0-9]\)[ ])
    (?: (?:[A-Z]-)?(?P<digits>
            [0-9]{4,8} (?![ -][0-9]{4}\b)
          | [0-9]{3}[ -][0-9]{3} (?![ -][0-9]) | [0-9]{4}[ -][0-9]{4} (?![ -][0-9])
          | [0-9]{2}[ ][0-9]{2}[ ][0-9]{2} (?![ ][0-9])
          | [0-9] (?:[ ](?:\|[ ])?[0-9]){3,7} (?![ ][0-9]) )
      | (?P<grouped> [A-Z0-9]{3,5} (?:-[A-Z0-9]{3,5}){1,2} )
      | (?P<mixed> (?=[A-Za-z]{0,9}[0-9]) (?=[0-9]{0,9}[A-Za-z]) [A-Za-z0-9]{5,10} )
      | (?P<letters> [A-Z]{5,8} ) )
    (?![A-Za-z0-9À-ԯ_@/\\%=]) (?![.,:-][0-9]) (?!-[A-Za-z]{2}|\.[a-z]{2}|\.[A-Z]{2})
    """,
    re.VERBOSE,
)
_UNIT = re.compile(rf" ?(?:[$€£¥₽%]|(?:{UNITS})(?![a-z]))")
_YEARS = re.compile(r"(?:19|20)\d\d(?:[ -](?:19|20)\d\d)?")
_LINK_OR_MARKUP = re.compile(r"\[\d{1,4}\]|https?://\S+|[*`]|\b_(?=\d{4,8}_\b)|(?<=\d{4})_\b")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_SENTENCE_END = re.compile(r"[.!?]\s|[。\n]")
# "code is", "code lautet:", "コードは": at most one short word, and no preposition.
_JOINS = re.compile(r"[\s:\"'“«(\[-]*+(?!(?:in|of|on|at|for|from|to|by)\b)\w{0,7}[\s:\"'“«「【(\[–—-]*+")
_ANNOUNCES = re.compile(r"(?:[:–—]|\b(?:is|ist|lautet|est|es|é|è|er|är|to)|[是为為は])[\s\"'“«「【\[]*$")
_IS_YOUR = re.compile(
    r"[\"'”»」】\])]? ?(?:[-–—:] |(?:is|as|ist|est|es|é|è|er|är|to|je|это)\b|[是为為はがを])"
)
_TO_SIGN_IN = re.compile(r" to (?:sign|log|verify|confirm)\b")
_NUMBER_SIGN = re.compile(
    r"\W*+(?:(?:number|nummer|numéro|número|no|nr|n|id|is|us|at|on|号|番号)\b\W*+){0,3}"
)

_LABELLED, _ANNOUNCED, _ALONE, _NEARBY = 4, 3, 2, 1
_REACH = 400  # from a code word to a code on a line of its own
_SENTENCE_REACH = 120
_CONTEXT = 200


def find_codes(subject: str | None, text: str) -> list[str]:
    """Likeliest first. Digits come without the spaces or hyphens that grouped them."""
    whole = f"{(subject or '')[:_REACH]}\n\n{text[:MAX_SCANNED_CHARS]}"
    whole = unicodedata.normalize("NFKC", whole.replace("№", "#").replace("，", ", "))[
        : 2 * MAX_SCANNED_CHARS
    ]
    # The one letter that grows when lower-cased would shift every position after it.
    whole = whole.replace("İ", "I")
    if not _holds_code_word(whole.lower()):
        return []
    scores: dict[str, int] = {}
    whole = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _LINK_OR_MARKUP.sub("", whole))
    for code, score in _Message(whole).codes():
        scores[code] = max(scores.get(code, 0), score)
    best = max(scores.values(), default=0)
    likely = [code for code, score in scores.items() if score > _NEARBY or best == _NEARBY]
    return sorted(likely, key=lambda code: -scores[code])[:MAX_CODES]


class _Message:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lower = text.lower()
        self._subject = self._lower.partition("\n")[0]
        self._labels = list(_LABEL.finditer(self._lower))
        self._code_labels = [label for label in self._labels if label[0] in _CODE_WORDS]

    def codes(self) -> Iterator[tuple[str, int]]:
        if not self._code_labels:
            return
        previous = 0
        for match in _CANDIDATE.finditer(self._text, 0, self._code_labels[-1].end() + 2 * _REACH):
            score = 0 if self._is_other_number(match) else self._placing(match, previous)
            if score and self._is_plausible(match, score):
                if score < _LABELLED and _YEARS.fullmatch(match[0]):
                    score = _NEARBY  # a code only if there is no other
                yield re.sub(r"\D", "", match["digits"]) if match["digits"] else match[0], score
                previous = match.end()

    def _is_other_number(self, match: re.Match[str]) -> bool:
        label = _last_before(self._labels, match.start())
        if label and label[0] not in _CODE_WORDS and match.start() - label.end() < _SENTENCE_REACH:
            gap = self._lower[label.end() : match.start()]
            # "To confirm your order, enter this code" has a code word nearer; "code for your order:" not.
            code_label = _last_before(self._code_labels, label.start())
            completes = (
                code_label
                and self._same_sentence(code_label.end(), label.start())
                and (
                    gap.strip() == ":"
                    or (gap == " is " and self._lower.startswith(" for ", code_label.end()))
                )
            )
            if _NUMBER_SIGN.fullmatch(gap) and not completes and "\n\n" not in gap:
                return True
            if label[0].endswith("code") or label[0].startswith(("code", "código", "codice")):
                return True
        return _UNIT.match(self._lower, match.end()) is not None

    def _same_sentence(self, start: int, end: int) -> bool:
        return end - start <= _SENTENCE_REACH and not _SENTENCE_END.search(self._lower, start, end)

    def _placing(self, match: re.Match[str], previous: int) -> int:
        """How plainly a code word points at the candidate; `previous` is where the last code ended."""
        start, end = match.span()
        before = _last_before(self._code_labels, start)
        gap = self._lower[before.end() : start] if before and start - before.end() <= _REACH else None
        if before and previous > before.end() and previous > len(self._subject):
            gap = None  # that word has its code
        alone = self._is_alone(start, end)
        ends_line = not self._text[end : end + 3].partition("\n")[0].strip(" .")
        if gap is not None and _JOINS.fullmatch(gap) and ("\n" not in gap or ends_line or ":" in gap):
            return _LABELLED
        after = _last_before(self._code_labels, end + _SENTENCE_REACH // 2)
        followed = after is not None and after.start() >= end and self._same_sentence(end, after.start())
        if followed and _IS_YOUR.match(self._lower, end):
            return _LABELLED
        # Plain text is wrapped, so a single line break ends no sentence.
        sentence = gap.strip().replace("\n\n", ". ").replace("\n", " ") if gap is not None else ". "
        in_sentence = len(sentence) <= _SENTENCE_REACH and not _SENTENCE_END.search(sentence)
        if in_sentence and _ANNOUNCES.search(sentence) and (alone or "\n" not in (gap or "").strip()[-25:]):
            return _ANNOUNCED
        if alone and (gap is not None or (after and after.start() >= end) or self._subject_names_code()):
            return _ALONE
        if _TO_SIGN_IN.match(self._lower, end):
            return _NEARBY
        near = (in_sentence and "\n" not in (gap or "")) or followed or self._subject_names_code()
        return _NEARBY if near else 0

    def _subject_names_code(self) -> bool:
        return self._code_labels[0].start() < len(self._subject)

    def _is_alone(self, start: int, end: int) -> bool:
        before = self._text[max(start - 80, 0) : start].rpartition("\n")[2]
        after = self._text[end : end + 80].partition("\n")[0]
        return not (before + after).strip(" \t.\"'[]【】「」")

    def _is_record(self, around: str) -> bool:
        context = f"{self._subject}\n{around}"
        return not (self._subject_names_code() or _ONE_TIME.search(context)) and bool(_RECORD.search(context))

    def _is_plausible(self, match: re.Match[str], placing: int) -> bool:
        """The less a candidate looks like a code, the more its surroundings must."""
        around = self._lower[max(match.start() - _CONTEXT, 0) : match.end() + _CONTEXT]
        has_purpose = bool(_PURPOSE.search(around) or _PURPOSE.search(self._subject))
        line = self._lower[max(match.start() - 60, 0) : match.end() + 60]
        if _OFFER.search(line) and not (match["digits"] and _PURPOSE.search(line)):
            return False
        if self._is_record(around):
            return False
        if digits := match["digits"]:
            if _YEARS.fullmatch(digits):
                return has_purpose and (placing == _LABELLED or self._is_alone(*match.span()))
            if placing == _NEARBY:
                return has_purpose and len(digits) == 6
            return has_purpose or placing == _LABELLED or (placing == _ALONE and self._subject_names_code())
        if match[0].replace("-", "").isdigit() or _LABEL.fullmatch(match[0].lower()):
            return False
        if _OFFER_SHAPE.fullmatch(match[0]) and not self._subject_names_code():
            return _is_jumble(match[0][:-2]) and has_purpose and placing > _NEARBY
        if match[0].replace("-", "").isalpha():
            return has_purpose and placing > _NEARBY and _is_jumble(match[0])
        return placing > _NEARBY and (has_purpose or (placing == _LABELLED and self._subject_names_code()))


def _is_jumble(letters: str) -> bool:
    """Tells a code of capitals from a shouted word."""
    groups = {len(group) for group in letters.split("-")}
    if "-" in letters and len(groups) == 1:
        return True
    return re.search("[^AEIOUY-]{4}", letters) is not None and not _PURPOSE.search(letters.lower())


def _last_before(labels: list[re.Match[str]], position: int) -> re.Match[str] | None:
    index = bisect_right(labels, position, key=lambda label: label.end())
    return labels[index - 1] if index else None
