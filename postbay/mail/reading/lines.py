"""The finished lines of laid-out HTML."""

from postbay.mail.reading.tidy import one_line, single_blank_lines, without_invisible

CELL_MARK = "\x03"


def finished_line(pieces: list[str], is_preformatted: int) -> str:
    text = "".join(pieces)
    if CELL_MARK in text:
        return " | ".join(filter(None, map(one_line, text.split(CELL_MARK)))).replace(": | ", ": ")
    if is_preformatted:
        return without_invisible(text).replace("\xa0", " ").rstrip()
    return one_line(text)


class Lines:
    def __init__(self) -> None:
        self.all: list[str] = []
        self.gap = False  # a blank line is due before the next one
        self.bullet = ""
        self._last_depth = 0

    def add(self, text: str, quote_depth: int) -> None:
        if not text:
            self.gap = True
            return
        if self.gap and self.all:
            self.all.append(">" * min(quote_depth, self._last_depth))
        text = self.bullet + text
        self.all.append(f"{'>' * quote_depth} {text}" if quote_depth else text)
        self.gap, self.bullet, self._last_depth = False, "", quote_depth

    def text(self) -> str:
        return single_blank_lines("\n".join(self.all))
