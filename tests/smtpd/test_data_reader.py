import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbay.smtpd.data import DataReader
from tests.support.smtp import stuffed

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
tricky_bytes = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"a", b"\0"]), max_size=30).map(
    b"".join
)
chunk_sizes = st.lists(st.integers(1, 9), min_size=1, max_size=8)


def read(wire, sizes):
    """The message and what follows it, or None if it does not end."""
    reader, message, sizes = DataReader(), b"", itertools.cycle(sizes)
    while wire:
        size = next(sizes)
        content, rest = reader.feed(wire[:size])
        message, wire = message + content, wire[size:]
        if rest is not None:
            return message, rest + wire
    return None


def read_by_lines(wire):
    """RFC 5321 §4.5.2, word for word."""
    lines, message = wire.split(b"\r\n"), b""
    for number, line in enumerate(lines[:-1]):
        if line == b".":
            return message, b"\r\n".join(lines[number + 1 :])
        message += line.removeprefix(b".") + b"\r\n"
    return None


@seeded
@given(tricky_bytes, tricky_bytes, chunk_sizes)
def test_any_message_comes_back_unchanged_in_any_chunks(text, following, sizes):
    message = text + b"\r\n"
    assert read(stuffed(message) + following, sizes) == (message, following)


@seeded
@given(tricky_bytes, tricky_bytes, chunk_sizes)
def test_any_bytes_read_as_they_do_line_by_line(before, after, sizes):
    wire = before + b"\r\n.\r\n" + after
    assert read(wire, sizes) == read_by_lines(wire)


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_every_short_input_reads_as_it_does_line_by_line(size):
    for wire in map(bytes, itertools.product(b"\r\n.a", repeat=7)):
        assert read(wire, [size]) == read_by_lines(wire)


def test_a_dot_straight_after_the_command_is_an_empty_message():
    assert DataReader().feed(b".\r\nQUIT\r\n") == (b"", b"QUIT\r\n")


def test_an_unfinished_line_is_handed_on_instead_of_held():
    assert DataReader().feed(b"x" * 100_000) == (b"x" * 100_000, None)
