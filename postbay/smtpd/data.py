"""Finding the end of DATA and undoing its dot-stuffing (RFC 5321 §4.5.2), a chunk at a time."""

_CRLF = b"\r\n"
_LEADING_DOT = b"\r\n."
_END = b"\r\n.\r\n"
_STARTS_OF_END = (_END[:4], _END[:3], _END[:2], _END[:1])


class DataReader:
    """Only CRLF ends a line, so a bare CR or LF beside a dot can never smuggle in a second message."""

    __slots__ = ("_held", "_skip")

    def __init__(self) -> None:
        # The DATA command's own line end, put back so that the first line is like any other.
        self._held = _CRLF
        self._skip = len(_CRLF)

    def feed(self, chunk: bytes) -> tuple[bytes, bytes | None]:
        """The next bytes of the message, and, once it has ended, whatever followed the final dot."""
        data = self._held + chunk
        # Looking for one byte is many times faster than for three, and base64 has no dots.
        first_dot = data.find(_LEADING_DOT) if b"." in data else -1
        end = data.find(_END, first_dot) if first_dot >= 0 else -1
        if end >= 0:
            stop, rest = end + len(_CRLF), data[end + len(_END) :]
        else:
            self._held = next(filter(data.endswith, _STARTS_OF_END), b"")
            stop, rest = len(data) - len(self._held), None
        content = data[:stop]
        if first_dot != end:
            content = content.replace(_LEADING_DOT, _CRLF)
        if content and self._skip:
            content, self._skip = content[self._skip :], 0
        return content, rest
