"""What an element's style does to the visibility and meaning of its text."""

import re
from collections.abc import Iterable

# State that an element hands to its children, as bits. All but GONE can be undone further in.
GONE = 1
INVISIBLE = 2
TINY = 4
TRANSPARENT = 8
WHITE = 16
BACKGROUND = 32  # something other than white may lie behind the text
PREFORMATTED = 64
STRUCK = 128
RAISED = 256
MAY_HIDE = GONE | INVISIBLE | TINY | TRANSPARENT | WHITE

MAX_SHEET_CHARS = 500_000
_MAX_RULE_CHARS = 2_000

_COMMENT = re.compile(r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|<!--|-->")
_BRACES = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"(?:[a-z][a-z0-9]*+)?(?:[.#][\w-]++)?")
_ZERO = re.compile(r"(?:0++(?:\.0*+)?|\.0++)(?:[a-z]++|%)?")
_TINY_FONT = re.compile(r"(?:0*+[01]?(?:\.\d++)?p[xt]|0++(?:\.0\d*+)?(?:r?em|%)?)(?:/|$)")
_FAINT = re.compile(r"0*+(?:\.0\d*+)?%?")
_FAR_OFF = re.compile(r"-\d{4,}+[a-z]*+|-999[a-z]*+")
_WHITE = re.compile(r"white|#fff|#f[c-f]f[c-f]f[c-f]|rgba?\(255,255,255(?:,1)?\)")
_TRANSPARENT = re.compile(r"transparent|rgba\([\d,]*,0\)|#[0-9a-f]{6}00")
_RELATIVE_SIZES = ("%", "em", "inherit", "smaller", "larger")
_PROPERTIES = frozenset(
    {"display", "visibility", "opacity", "overflow", "height", "max-height", "width", "max-width"}
    | {"font", "font-size", "color", "background", "background-color", "background-image"}
    | {"white-space", "left", "top", "text-indent", "margin-left", "text-decoration", "text-decoration-line"}
)
_STYLING_ATTRIBUTES = ("style", "class", "id", "hidden", "size", "color", "bgcolor", "background")
_OFFSETS = ("left", "top", "text-indent", "margin-left")
_SIZES = ("height", "max-height", "width", "max-width")

Declarations = dict[str, str]


def is_hidden(state: int) -> bool:
    return bool(state & (MAY_HIDE ^ WHITE)) or state & (WHITE | BACKGROUND) == WHITE


def declarations(style: str) -> Declarations:
    if "/*" in style:
        style = _COMMENT.sub("", style)
    found = {}
    for declaration in "".join(style.lower().split()).replace("!important", "").split(";"):
        name, _, value = declaration.partition(":")
        if name in _PROPERTIES:
            found[name] = value
    return found


class StyleSheet:
    """The rules for one tag, class or id. Those under @media are for other screens."""

    def __init__(self, sheets: Iterable[str]) -> None:
        css = "".join(sheet.partition(">")[2] for sheet in sheets)[:MAX_SHEET_CHARS].lower()
        self.has_backgrounds = "background" in css
        self.rules: dict[str, Declarations] = {}
        self._effects: dict[tuple[str | None, ...], tuple[int, int]] = {}
        pieces = _BRACES.split(_COMMENT.sub("", css))
        depth = 0
        for index in range(1, len(pieces), 2):
            if pieces[index] == "}":
                depth = max(depth - 1, 0)
                continue
            if depth == 0:
                self._add(pieces[index - 1].rpartition(";")[2], pieces[index + 1][:_MAX_RULE_CHARS])
            depth += 1

    def _add(self, selectors: str, block: str) -> None:
        if declared := declarations(block):
            for selector in map(str.strip, selectors.split(",")):
                if _SIMPLE_SELECTOR.fullmatch(selector):
                    self.rules.setdefault(selector, {}).update(declared)
                elif (size := declared.get("font-size")) and not _TINY_FONT.match(size):
                    # Layouts set size 0 and undo it with a rule like ".column td". In doubt, text shows.
                    last = selector.replace(">", " ").split()[-1:]
                    self.rules.setdefault("".join(last), {}).setdefault("font-size", size)

    def effect_on(self, name: str, attributes: dict[str, str]) -> tuple[int, int]:
        """Remembered, as links and pictures differ in their addresses but share their looks."""
        looks = (name, *map(attributes.get, _STYLING_ATTRIBUTES))
        if looks not in self._effects:
            self._effects[looks] = _effect(self._declared_for(name, attributes), attributes)
        return self._effects[looks]

    def _declared_for(self, name: str, attributes: dict[str, str]) -> Declarations:
        found: Declarations = {}
        if self.rules:
            # Mail clients drop a sheet's rules for the page itself; AMP and fade-ins hide it there.
            selectors = [] if name in ("html", "body") else [name]
            for each in attributes.get("class", "").lower().split():
                selectors += (f".{each}", f"{name}.{each}")
            if identifier := attributes.get("id", "").lower():
                selectors += (f"#{identifier}", f"{name}#{identifier}")
            for selector in selectors:
                found.update(self.rules.get(selector, ()))
        if style := attributes.get("style"):
            found.update(declarations(style))
        return found


def _effect(declared: Declarations, attributes: dict[str, str]) -> tuple[int, int]:
    """The bits of the inherited state that an element sets, and those that it clears."""
    if "hidden" in attributes or _is_gone(declared):
        return GONE, 0
    sets = clears = 0
    if visibility := declared.get("visibility"):
        clears |= INVISIBLE if visibility == "visible" else 0
        sets |= INVISIBLE if visibility in ("hidden", "collapse") else 0
    if size := declared.get("font-size") or declared.get("font") or attributes.get("size"):
        if _TINY_FONT.match(size) and "size" not in attributes:
            sets |= TINY
        elif size.endswith("rem") or not size.endswith(_RELATIVE_SIZES):
            clears |= TINY
    color = declared.get("color") or attributes.get("color", "").lower()
    background = declared.get("background-color") or declared.get("background")
    background = background or attributes.get("bgcolor", "").lower()
    if color and color != "inherit":
        clears |= WHITE | TRANSPARENT
        if _WHITE.fullmatch(color):
            sets |= WHITE
        elif color == background or _TRANSPARENT.fullmatch(color):
            sets |= TRANSPARENT
    pictured = "background" in attributes or "background-image" in declared
    if pictured or (background and not _WHITE.fullmatch(background)):
        sets |= BACKGROUND
    if wrapping := declared.get("white-space"):
        clears |= PREFORMATTED
        sets |= PREFORMATTED if wrapping.startswith("pre") else 0
    if "line-through" in declared.get("text-decoration-line", declared.get("text-decoration", "")):
        sets |= STRUCK
    return sets, clears


def _is_gone(declared: Declarations) -> bool:
    if declared.get("display") == "none":
        return True
    if (opacity := declared.get("opacity")) and _FAINT.fullmatch(opacity):
        return True
    if declared.get("overflow") == "hidden" and any(_ZERO.fullmatch(declared.get(n, "")) for n in _SIZES):
        return True
    return not declared.keys().isdisjoint(_OFFSETS) and any(
        _FAR_OFF.fullmatch(declared.get(name, "")) for name in _OFFSETS
    )
