"""Puts what happened to a delivery into words."""

from postbay.storage.sent import Outcome

Outcomes = dict[str, Outcome]

_MAX_REPLY_CHARS = 500


def of_reply(server: str, code: int, text: str) -> Outcome:
    """Only 5xx is final (RFC 5321 §4.2.1)."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text[:_MAX_REPLY_CHARS]).split())
    if code // 100 == 2:
        return Outcome("delivered", code, text)
    if code // 100 == 5:
        return Outcome("bounced", code, text, "rejected", f"{server} refused it: {code} {text}")
    return Outcome("deferred", code, text, "deferred", f"{server} put it off: {code} {text}")


def deferred(error_code: str, message: str) -> Outcome:
    return Outcome("deferred", error_code=error_code, error_message=message)


def bounced(error_code: str, message: str) -> Outcome:
    return Outcome("bounced", error_code=error_code, error_message=message)
