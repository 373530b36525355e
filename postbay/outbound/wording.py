"""Subjects: that of a reply, and the one that a language model writes at the top of a body."""

import re
from functools import cache

from postbay.mail.reading.languages import LANGUAGES

_REPLY_PREFIX = re.compile(r"(?:re|aw|antw|sv|res|odp|ynt|回复|答复|回覆)(?:\[\d{1,3}\])? ?[:：]", re.I)


def reply_subject(subject: str | None) -> str:
    subject = " ".join((subject or "").split())
    return subject if _REPLY_PREFIX.match(subject) else f"Re: {subject}".strip()


@cache
def _stray_lines() -> tuple[re.Pattern[str], re.Pattern[str]]:
    labels = {label for language in LANGUAGES.values() for label in language.subject.split("|")}
    label = f"(?:subject line|{'|'.join(map(re.escape, sorted(labels)))})"
    text = rf"\s*+[#*_ ]*+{label}[*_\xa0 ]*+[:：](?P<subject>[^\r\n]{{0,998}}+)[\r\n]++(?:[ \t]*+[\r\n]++)*+"
    bold = r"(?:</?(?:b|strong)>|[\xa0 ])*+"
    html = (
        r"(?P<opening>(?:\s|<(?:html|body|div|p|h[1-6])\b[^<>]*+>)*+)"
        rf"{bold}{label}{bold}[:：](?P<subject>(?:[^<\r\n]|</?(?:b|strong)>){{0,998}}+)"
        r"(?:(?:<br ?/?>|\s)++|(?=</))"
    )
    return re.compile(text, re.I), re.compile(html, re.I)


def without_subject_line(text: str | None) -> tuple[str | None, str]:
    """Also the subject that the line gave. A body with nothing else in it stays as it is."""
    found = _stray_lines()[0].match(text or "")
    if not text or not found or not text[found.end() :].strip():
        return text, ""
    return text[found.end() :], " ".join(found["subject"].strip("*_ \t").split())


def without_subject_markup(html: str | None) -> str | None:
    found = _stray_lines()[1].match(html or "")
    if not html or not found or not re.search(r"(?:\A|>)\s*+[^<\s]", html[found.end() :]):
        return html
    return re.sub(r"\A\s*<(p|div|h[1-6])></\1>\s*", "", found["opening"] + html[found.end() :])
