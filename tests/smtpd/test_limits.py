import contextlib
import socket
import tracemalloc

import pytest

from postbay.smtpd import admission, transfer
from tests.support.server import eventually
from tests.support.smtp import MESSAGE, stuffed

TO = "support@postbay.test"


def of_size(size):
    return MESSAGE + b"x" * (size - len(MESSAGE) - 2) + b"\r\n"


def test_the_size_limit_is_exact_whatever_was_declared(start_mx, refusals):
    client = start_mx(max_message_size=1000).hello()
    client.say("MAIL FROM:<a@example.org> SIZE=1001 AUTH=<>", "552 5.3.4")
    client.say("MAIL FROM:<a@example.org> SIZE=1000", "250 ")
    client.say(f"RCPT TO:<{TO}>", "250 ")
    client.say("DATA", "354 ")
    client.say(of_size(1001) + b".", "552 5.3.4")
    client.send(TO, message=of_size(1000))
    assert [each["reason"] for each in refusals] == ["message_too_large"] * 2


def test_one_line_of_many_times_the_size_limit_is_refused_without_being_kept(start_mx, spools):
    client = start_mx(max_message_size="1MB").hello()
    client.begin(TO)
    block = b"x" * 100_000
    tracemalloc.start()
    try:
        for _ in range(300):
            client.write(block)
        client.say("\r\n.", "552 5.3.4")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000
    assert not spools[0].path.exists()


def test_recipients_past_the_limit_are_deferred_and_the_rest_get_the_message(start_mx):
    mx = start_mx(max_recipients=2, max_errors=2)
    client = mx.hello()
    client.say("MAIL FROM:<>", "250 ")
    for number in range(6):
        client.say(f"RCPT TO:<{number}@postbay.test>", "250 " if number < 2 else "452 4.5.3")
    client.say("DATA", "354 ")
    client.write(stuffed(MESSAGE))
    assert mx.envelope(client.stored_id())["rcpt_to"] == ["0@postbay.test", "1@postbay.test"]


def test_very_long_recipients_reach_the_limit_sooner(mx):
    client = mx.hello()
    client.say("MAIL FROM:<>", "250 ")
    for number in range(102):
        client.say(f"RCPT TO:<{number:0987}@postbay.test>", "250 " if number <= 100 else "452 4.5.3")


def test_a_long_command_is_refused_and_an_endless_one_ends_the_connection(mx):
    client = mx.hello()
    client.say("NOOP " + "x" * 4000, "250 ")
    client.say("NOOP " + "x" * 5000, "500 5.5.2")
    client.write(b"x" * 20_000)
    client.expect_hang_up("500 5.5.2")


def test_errors_refused_recipients_and_commands_are_counted_between_messages(start_mx, refusals):
    mx = start_mx(max_errors=3, max_refused_recipients=3, max_commands=10)
    for command, reply, allowed in (
        ("MAIL", "503 ", 3),
        ("RCPT TO:<a@example.net>", "550 ", 3),
        ("NOOP", "250 ", 9),
    ):
        client = mx.hello()
        for count in (2, allowed):
            client.send(TO)
            client.say("MAIL FROM:<>", "250 ")
            for _ in range(count):
                client.say(command, reply)
            if count != allowed:
                client.say("RSET", "250 ")
        client.expect_hang_up("421 4.7.0")
    assert [each["reason"] for each in refusals if each["reply"].startswith("421")] == [
        "too_many_errors",
        "too_many_refused_recipients",
        "too_many_commands",
    ]


def test_the_fifth_unknown_command_ends_the_connection(mx):
    client = mx.hello()
    client.write(b"WHAT\r\n" * 6)
    client.expect_hang_up(*["500 "] * 4, "421 4.7.0")


def test_a_hundred_connections_from_one_address_are_served(mx):
    clients = [mx.hello() for _ in range(100)]
    assert clients[0].send(TO) != clients[-1].send(TO)


def test_one_address_cannot_take_more_than_its_share(start_mx, refusals, monkeypatch):
    monkeypatch.setattr(admission, "ABANDONED_AFTER_SECONDS", 1000)
    mx = start_mx(max_connections_per_address=2, max_connections=2)
    first, second = mx.hello(), mx.hello()
    mx.connect().expect_hang_up("421 4.7.0")
    assert [each["reason"] for each in refusals] == ["too_many_from_address"]
    first.say("QUIT", "221 ")
    mx.hello()
    monkeypatch.setattr(admission, "ABANDONED_AFTER_SECONDS", 0)
    mx.hello()
    second.expect_hang_up("421 4.7.0")


def test_when_full_the_longest_idle_makes_way_even_if_it_trickles(start_mx):
    mx = start_mx(max_connections=3)
    first, trickling, third = mx.hello(), mx.hello(), mx.hello()
    first.say("NOOP", "250 ")
    trickling.write(b"N")
    mx.hello().send(TO)
    trickling.expect_hang_up("421 4.3.2")
    first.say("NOOP", "250 ")
    third.say("NOOP", "250 ")


def test_a_client_waiting_for_its_250_is_never_evicted(start_mx, slow_store):
    mx = start_mx(max_connections=1)
    client = mx.hello()
    slow_store.hold(client)
    mx.connect().expect_hang_up("421 4.3.2")
    slow_store.release()
    assert mx.raw(client.stored_id()) == MESSAGE


@pytest.mark.parametrize(
    ("patience", "to_older", "to_newer"), [(1000, "250 ", "452 4.3.1"), (0, "452 4.3.1", "250 ")]
)
def test_bytes_in_flight_are_shared_and_a_slow_message_makes_way(
    start_mx, spools, monkeypatch, patience, to_older, to_newer
):
    monkeypatch.setattr(transfer, "SLOW_AFTER_SECONDS", patience)
    mx = start_mx(max_bytes_in_flight=1000)
    older, newer = mx.hello(), mx.hello()
    older.begin(TO)
    older.write(of_size(800))
    eventually(lambda: spools[0].size > 700)
    newer.begin(TO)
    newer.say(of_size(500) + b".", to_newer)
    older.say(".", to_older)
    older.send(TO, message=of_size(1000))


def test_when_memory_runs_out_the_oldest_message_held_there_makes_way(start_mx, spools):
    mx = start_mx(max_memory_in_flight=300_000)
    large, small, late = mx.hello(), mx.hello(), mx.hello()
    for number, (client, size) in enumerate([(large, 600_000), (small, 200_000)]):
        client.begin(TO)
        client.write(of_size(size))
        eventually(lambda number=number, size=size: spools[number].size == size - 2)
    late.send(TO, message=of_size(200_000))
    large.say(".", "250 ")
    small.say(".", "452 4.3.1")


def test_silence_times_out_wherever_it_falls(stopped_clock, start_mx, refusals):
    mx = start_mx(idle_timeout=0.1)
    silent, in_handshake, in_data = mx.connect(), mx.hello(), mx.hello()
    silent.expect("220 ")
    in_handshake.say("STARTTLS", "220 ")
    in_data.begin(TO)
    stopped_clock.advance(0.11)
    silent.expect_hang_up("421 4.4.2")
    in_handshake.expect_hang_up()
    in_data.expect_hang_up("421 4.4.2")
    eventually(lambda: mx.connection_count == 0)
    assert sorted(each["reason"] for each in refusals) == ["idle_timeout", "tls_failed"]


def test_a_trickled_message_is_not_idle_but_runs_out_of_total_time(stopped_clock, start_mx, spools, refusals):
    client = start_mx(idle_timeout=0.1, total_timeout=0.3).hello()
    client.begin(TO)
    for size in range(1, 5):
        client.write(b"x")
        eventually(lambda size=size: spools[0].size == size)
        stopped_clock.advance(0.09)
    client.expect_hang_up("421 4.4.2")
    assert [each["reason"] for each in refusals] == ["total_timeout"]


def test_a_client_that_never_reads_is_cut_off(start_mx, refusals):
    mx = start_mx(max_commands=10**9)
    client = mx.hello()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    with contextlib.suppress(ConnectionError):
        while not refusals:
            client.write(b"EHLO x\r\n" * 1000)
    eventually(lambda: mx.connection_count == 0)
    assert [each["reason"] for each in refusals] == ["replies_unread"]
