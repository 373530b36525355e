"""Coverage-guided fuzzing of Postbay's own parsers.

Each target module has `SEEDS` to start from, `WORDS` for the fuzzer to insert, and `check(data)`, which
raises when an invariant is broken. Only `python -m fuzz` needs atheris.
"""

TARGETS = ("envelope", "data", "mime", "reading", "signatures", "dmarc", "query")


def text_of(data: bytes) -> str:
    """As the parser and the API hand text on: without NULs or lone surrogates."""
    return data.decode(errors="replace").replace("\0", "")
