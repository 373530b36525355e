"""Log lines on standard error. One record is one line, whatever a sender put in it."""

import json
import logging
import re
import time
from datetime import UTC, datetime

from postbay.errors import StillUnavailable, StorageUnavailable

_PLACEHOLDER = re.compile(r"%%|(?:\b(\w+)=)?(<?%[-.\d]*[a-z]>?)")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        line = f"{moment} {record.levelname} {printable(record.getMessage())}"
        if record.exc_info:
            trace = self.formatException(record.exc_info).split("\n")
            line += "".join(f"\n    {printable(part)}" for part in trace)
        return line


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _facts(record) | {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _facts(record: logging.LogRecord) -> dict[str, object]:
    """Each `name=%s` of the line's template. A sender's text is never in that, so it cannot add a field."""
    if not isinstance(record.args, tuple):
        return {}
    places = [(name, form) for name, form in _PLACEHOLDER.findall(str(record.msg)) if form]
    return {
        name: value if isinstance(value, int) else form.replace("%r", "%s") % (value,)
        for (name, form), value in zip(places, record.args, strict=False)
        if name
    }


def _is_news(record: logging.LogRecord) -> bool:
    """An outage fails everything that is running. That is worth no traceback, and a known one no line."""
    if record.exc_info and isinstance(error := record.exc_info[1], StorageUnavailable):
        record.msg, record.args, record.exc_info = "%s: %s", (record.getMessage().strip(), error), None
    return not any(isinstance(argument, StillUnavailable) for argument in record.args or ())


def configure_logging(*, as_json: bool = False, level: str = "info") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else LineFormatter())
    handler.addFilter(_is_news)
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    # No line shows its caller, thread or process, and finding them is a third of a line's cost.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.getLogger("postbay").setLevel(level.upper())
