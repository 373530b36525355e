"""Lays HTML out as lines of text, with `> ` before quoted ones as in plain mail."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from postbay.mail.reading import markup, styles
from postbay.mail.reading.attributions import attribution_ending_at
from postbay.mail.reading.lines import CELL_MARK, Lines, finished_line
from postbay.mail.reading.markup import BLOCKS, CELLS, PARAGRAPHS, words
from postbay.mail.reading.tidy import one_line, without_controls

MAX_DISTINCT_TAGS = 100_000

_MAX_PREHEADER_CHARS = 300
_MAX_QUOTE_DEPTH = 10
_VOID = words("area base br col embed hr img input link meta param source track wbr")
_OWN_STYLES = {
    **dict.fromkeys(words("template datalist noembed noframes"), styles.GONE),
    **dict.fromkeys(words("s strike del"), styles.STRUCK),
    "pre": styles.PREFORMATTED,
    "sup": styles.RAISED,
}
# Start tag: the open elements that it ends, unless one of the second group was opened since.
_IMPLIED_ENDS = {
    "li": (("li",), ("ul", "ol")),
    "dd": (("dd", "dt"), ("dl",)),
    "dt": (("dd", "dt"), ("dl",)),
    "td": (("td", "th"), ()),
    "th": (("td", "th"), ()),
    "tr": (("tr", "td", "th"), ()),
    "a": (("a",), ()),
}
_NO_MARGIN = re.compile(r"mso(?:normal|plaintext|listparagraph)|margin(?:-bottom)?: ?0(?![.\d])")
_CITATION = re.compile(r"cite|quote|replbq")
_LINK_SCHEMES = ("http://", "https://", "mailto:", "tel:", "ftp://")
_INLINE, _CELL, _BLOCK, _PARAGRAPH = range(4)


@dataclass(slots=True)
class Page:
    text: str
    annotated: str  # the same, but links leave a mark and pictures their description
    urls: list[str]  # a link mark holds an index into this
    preheader: str | None
    image_count: int
    incomplete: bool


class _Tag(NamedTuple):
    name: str
    closing: bool
    spacing: int = _INLINE
    sets: int = 0
    clears: int = 0
    cites: bool = False
    attributes: dict[str, str] = {}  # noqa: RUF012


def lay_out(html: str) -> Page:
    pieces, incomplete = markup.split(without_controls(html), markup.SHEETS_AND_TAGS)
    sheet = styles.StyleSheet(filter(None, pieces[1::3]))
    layout = _Layout(styles.BACKGROUND if sheet.has_backgrounds else 0)
    tags: dict[str, _Tag] = {}  # mail repeats its tags, styles included
    layout.text(pieces[0])
    for source, text in zip(pieces[2::3], pieces[3::3], strict=True):
        if source:
            tag = tags.get(source)
            if tag is None:
                if len(tags) == MAX_DISTINCT_TAGS:
                    return layout.finish(incomplete=True)
                tag = tags[source] = _read_tag(source, sheet)
            if tag.closing:
                layout.end(tag.name)
            else:
                layout.start(tag)
        if text and (layout.line or layout.state & styles.PREFORMATTED or not text.isspace()):
            layout.text(text)
    return layout.finish(incomplete)


def _read_tag(source: str, sheet: styles.StyleSheet) -> _Tag:
    match = markup.TAG_NAME.match(source)
    assert match
    name = match[1].lower()
    if source[0] == "/" and name != "br":
        return _Tag(name, True)
    attributes = markup.attributes(source[match.end() :])
    sets, clears = sheet.effect_on(name, attributes)
    sets |= _OWN_STYLES.get(name, 0)
    if name == "a" and "href" in attributes and "inherit" not in source:
        clears |= styles.WHITE  # links have a colour of their own
    spacing = _BLOCK if name in BLOCKS else _CELL if name in CELLS else _INLINE
    if name in PARAGRAPHS and not (name == "p" and _NO_MARGIN.search(source.lower())):
        spacing = _PARAGRAPH
    cites = (
        bool(_CITATION.search(source.lower(), len(name)))
        if name == "blockquote"
        else "yahoo_quoted" in source
    )
    return _Tag(name, False, spacing, sets, clears, cites and spacing >= _BLOCK, attributes)


class _Layout:
    """Follows the open elements as a browser would, at a constant cost for each tag."""

    def __init__(self, state: int) -> None:
        self.state = state
        self.line: list[str] = []
        self._plain_pieces: dict[int, str] = {}  # by place in `line`: what stands there without annotations
        self._plain, self._annotated = Lines(), Lines()
        self._lines_at_last_quote = 0
        self._depth = 0  # of quotation
        self._block = -1  # where the innermost block is in _open
        self._open: list[tuple[_Tag, int, int, int]] = []  # with the state, depth and block before it
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        self._numbers: dict[int, int] = {}  # position of an <ol>: its latest number
        self._urls: list[str] = []
        self._preheader = ""
        self._preheader_open = True
        self._image_count = 0

    def text(self, source: str) -> None:
        text = markup.unescape(source)
        if self.state & styles.MAY_HIDE and styles.is_hidden(self.state):
            if text.isspace():
                self.line.append(" ")
            elif not self._annotated.all and self._preheader_open:
                self._add_to_preheader(text)
        elif self.state & styles.PREFORMATTED:
            *whole, rest = without_controls(text).split("\n")  # an entity can stand for one
            for each in whole:
                self.line.append(self._marked(each))
                self._break()
            if rest:
                self.line.append(self._marked(rest))
        elif self.line or text.strip(" \t\n"):
            self.line.append(self._marked(text))

    def _marked(self, text: str) -> str:
        """Unmarked, cancelled words would read as current, and $19⁹⁹ as $1999."""
        if self.state & styles.STRUCK and (core := text.strip()):
            return text.replace(core, f"~~{core}~~", 1)
        follows_digit = self.state & styles.RAISED and self.line and self.line[-1][-1:].isdigit()
        return f"^{text}" if follows_digit and text[:1].isdigit() else text

    def _add_to_preheader(self, text: str) -> None:
        """Hidden text before any that is shown is what a mail client puts in its list of messages."""
        if one_line("".join(self.line)):
            self._preheader_open = False
            return
        self.line.clear()
        self._plain_pieces.clear()
        self._preheader += text
        self._preheader_open = len(self._preheader) < 10 * _MAX_PREHEADER_CHARS

    def start(self, tag: _Tag) -> None:
        name, _, spacing, sets, clears, cites, _ = tag
        positions = self._positions
        if name in _IMPLIED_ENDS:
            self._end_implied(name)
        if spacing >= _BLOCK and positions["p"]:
            self.end("p")
        state = self.state & ~clears | sets
        if not state & styles.GONE:
            if spacing:
                self._space(spacing)
            if name == "br":
                self._break()
            elif name == "img":
                self._image(tag.attributes)
            elif name == "li":
                self._plain.bullet = self._annotated.bullet = self._next_bullet()
        if name in _VOID:
            return
        position = len(self._open)
        positions[name].append(position)
        self._open.append((tag, self.state, self._depth, self._block))
        self.state = state
        if spacing:
            self._block = position
            if cites or (name == "blockquote" and self._follows_attribution()):
                self._depth = min(self._depth + 1, _MAX_QUOTE_DEPTH)
            elif name == "ol":
                first = tag.attributes.get("start", "")[:9]
                self._numbers[position] = int(first) - 1 if first.isdecimal() else 0

    def end(self, name: str) -> None:
        positions = self._positions[name]
        if not positions or name in ("body", "html"):
            return
        position = positions[-1]
        if position < self._block and (
            not self._open[position][0].spacing or position < self._innermost("table")
        ):
            return  # a stray end tag does not reach out of its block or table
        self._close_from(position)

    def _innermost(self, name: str) -> int:
        positions = self._positions[name]
        return positions[-1] if positions else -1

    def _end_implied(self, name: str) -> None:
        ended, containers = _IMPLIED_ENDS[name]
        for each in ended:
            if (positions := self._positions[each]) and positions[-1] > self._innermost("table"):
                position = positions[-1]
                if all(position > self._innermost(container) for container in containers):
                    self._close_from(position)

    def _close_from(self, position: int) -> None:
        opened = self._open
        while len(opened) > position:
            tag, state, depth, self._block = opened.pop()
            self._positions[tag.name].pop()
            if not self.state & styles.GONE:
                if tag.spacing:
                    self._space(tag.spacing)
                    if tag.name == "li":
                        self._plain.bullet = self._annotated.bullet = ""
                elif tag.name == "a":
                    self._link(tag.attributes.get("href", ""))
            self.state, self._depth = state, depth

    def _space(self, spacing: int) -> None:
        if self.line:
            if spacing == _CELL:
                self.line.append(CELL_MARK)
            else:
                self._break(ends_block=True)
        if spacing == _PARAGRAPH:
            self._plain.gap = self._annotated.gap = True

    def _break(self, *, ends_block: bool = False) -> None:
        line, is_preformatted = self.line, self.state & styles.PREFORMATTED
        text = finished_line(line, is_preformatted)
        self._annotated.add(text, self._depth)
        if self._plain_pieces:
            for index, piece in self._plain_pieces.items():
                line[index] = piece
            self._plain_pieces.clear()
            text = finished_line(line, is_preformatted)
            # A block with nothing but a picture leaves no blank line.
            if text or not ends_block or "".join(line).strip(f" \t\n{CELL_MARK}"):
                self._plain.add(text, self._depth)
        else:
            self._plain.add(text, self._depth)
        line.clear()

    def _annotate(self, note: str) -> None:
        self._plain_pieces[len(self.line)] = ""
        self.line.append(note)

    def _follows_attribution(self) -> bool:
        lines = self._plain.all
        if len(lines) == self._lines_at_last_quote:
            return False
        self._lines_at_last_quote = len(lines)
        return attribution_ending_at([lines[-1].lstrip("> ")], 0) is not None

    def _next_bullet(self) -> str:
        position = self._innermost("ol")
        if position <= self._innermost("ul"):
            return "- "
        self._numbers[position] = self._numbers.get(position, 0) + 1
        return f"{self._numbers[position]}. "

    def _image(self, attributes: dict[str, str]) -> None:
        if {attributes.get("width"), attributes.get("height")} & {"0", "1", "1px"}:
            return  # a tracking pixel or a spacer
        self._image_count += 1
        if not self.state & styles.INVISIBLE and (alt := attributes.get("alt")):
            self._annotate(f" {alt} ")

    def _link(self, href: str) -> None:
        url = href.strip()
        if not url.isprintable():  # as a browser would
            url = "".join(char if char.isprintable() else quote(char) for char in url if char not in "\t\n\r")
        if self.state & styles.INVISIBLE or not url[:8].lower().startswith(_LINK_SCHEMES):
            return
        label = self.line[-1].strip() if self.line else ""
        if label == url.partition(":")[2]:
            return  # an address or a phone number that is written out already
        if label == url:
            self._plain_pieces.setdefault(len(self.line) - 1, self.line[-1])
            self.line[-1] = self.line[-1].replace(url, "")
        self._annotate(f" \x01{len(self._urls)}\x02")
        self._urls.append(url)

    def finish(self, incomplete: bool) -> Page:
        self._close_from(0)
        self._break()
        preheader = one_line(self._preheader)[:_MAX_PREHEADER_CHARS] or None
        texts = self._plain.text(), self._annotated.text()
        return Page(*texts, self._urls, preheader, self._image_count, incomplete)
