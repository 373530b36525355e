"""Our own failures, clients that vanish, and stopping."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest

from postbay.inbound.envelope import RefusalReason, Refused
from postbay.inbound.intake import Intake
from postbay.smtpd.replies import Reply
from postbay.storage.spool import Spool
from tests.support.server import eventually
from tests.support.smtp import MESSAGE, stuffed

TO = "support@postbay.test"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("step", "error", "reply"),
    [
        ((Spool, "write"), OSError(errno.ENOSPC, "private"), "452 4.3.1"),
        ((Spool, "write"), OSError(errno.EIO, "private"), "451 4.3.0"),
        ((Intake, "receive"), OSError(errno.ENOSPC, "private"), "452 4.3.1"),
        ((Intake, "receive"), ConnectionResetError("private"), "451 4.3.0"),
        ((Intake, "receive"), RuntimeError("private"), "451 4.3.0"),
        ((Intake, "receive"), Refused("policy", "private"), "550 5.7.1"),
    ],
)
def test_a_message_that_is_not_stored_gets_one_plain_reply_and_the_next_is_stored(
    mx, refusals, monkeypatch, step, error, reply
):
    client = mx.hello()
    client.begin(TO)
    with monkeypatch.context() as patch:
        patch.setattr(*step, raising(error))
        assert "private" not in client.say(MESSAGE + b"RSET\r\n.", reply)
    assert ["private" in each["detail"] for each in refusals] == [True]
    assert mx.raw(client.send(TO)) == MESSAGE


def test_a_failed_recipient_check_defers_that_recipient(mx, monkeypatch):
    client = mx.hello()
    client.say("MAIL FROM:<>", "250 ")
    with monkeypatch.context() as patch:
        patch.setattr(Intake, "check_recipient", raising(RuntimeError()))
        client.say(f"RCPT TO:<{TO}>", "451 4.3.0")
    client.say(f"RCPT TO:<{TO}>", "250 ")


def test_a_fault_in_the_middle_of_data_never_turns_the_rest_into_commands(mx, monkeypatch):
    client = mx.hello()
    client.begin(TO)
    monkeypatch.setattr(Spool, "write", raising(RuntimeError()))
    client.write(MESSAGE)
    client.expect_hang_up("451 4.3.0")


@pytest.mark.parametrize("reason", get_args(RefusalReason))
def test_every_reason_to_refuse_has_a_reply(reason):
    assert Reply[reason.upper()].startswith(("4", "5"))


def test_a_message_cut_short_is_recorded_and_leaves_no_file(mx, spools, refusals):
    with mx.hello() as client:
        client.begin(TO)
        client.write(MESSAGE + b"x" * 500_000)
        eventually(lambda: spools[0].path)
    eventually(lambda: refusals)
    assert [each["reason"] for each in refusals] == ["cut_short"]
    assert not spools[0].path.exists()


def test_even_a_failure_to_record_a_failure_does_not_bounce_the_mail(mx, monkeypatch):
    client = mx.hello()
    client.begin(TO)
    monkeypatch.setattr(Intake, "receive", raising(RuntimeError()))
    monkeypatch.setattr(mx.server.running.smtp._intake, "note_refusal", raising(RuntimeError()))
    client.write(stuffed(MESSAGE))
    client.expect_hang_up("451 4.3.0")


def test_hanging_up_after_the_final_dot_does_not_interrupt_the_store(mx, slow_store):
    message = MESSAGE + b"Sent, and gone.\r\n"
    with mx.hello() as client:
        slow_store.hold(client, message)
    mx.hello()
    slow_store.release()
    eventually(lambda: mx.copies(message) == 1)


def test_a_store_that_hangs_defers_the_message(stopped_clock, start_mx, slow_store):
    client = start_mx(storage_timeout=0.1).hello()
    slow_store.hold(client)
    stopped_clock.advance(0.11)
    client.expect_hang_up("421 4.3.0")


def test_stopping_dismisses_the_idle_and_finishes_mail_in_flight(start_mx, refusals):
    mx = start_mx()
    idle, secure, sending = mx.hello(), mx.hello(), mx.hello()
    secure.start_tls()
    sending.begin(TO)
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(mx.stop)
        idle.expect_hang_up("421 4.3.2")
        secure.expect_hang_up("421 4.3.2")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(mx.address)
        sending.write(stuffed(MESSAGE) + b"MAIL FROM:<>\r\n")
        sending.stored_id()
        sending.expect_hang_up("421 4.3.2")
        stopped.result()
    assert (mx.connection_count, refusals) == (0, [])


def test_stopping_waits_no_longer_than_the_grace_period(start_mx, slow_store):
    mx = start_mx(shutdown_grace=0.1)
    stalled, storing, in_handshake = mx.hello(), mx.hello(), mx.hello()
    stalled.begin(TO)
    slow_store.hold(storing)
    in_handshake.say("STARTTLS", "220 ")
    mx.stop()
    stalled.expect_hang_up("421 4.3.2")
    storing.expect_hang_up("421 4.3.2")
    in_handshake.expect_hang_up()
    assert mx.connection_count == 0
