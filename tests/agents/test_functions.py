import pytest

from tests.agents import functions
from tests.agents.support import settled
from tests.support.server import mail


@pytest.mark.parametrize("name", ["plain", "coroutine"])
def test_an_email_that_crashes_its_function_is_set_aside_after_its_attempts(start_server, name):
    server = start_server(**functions.declaring(name, max_attempts=2))
    raises, exits, good = (server.send(mail(subject=subject)) for subject in ("raise", "exit", "fine"))
    reason = settled(server, raises, "failed")["status_reason"]
    assert reason == "gave up after attempt 2: the function raised KeyError: 'order'"
    assert "SystemExit" in settled(server, exits, "failed")["status_reason"]
    settled(server, good)


def test_an_agents_coroutines_share_one_loop(start_server):
    server = start_server(**functions.declaring("coroutine"))
    for _ in range(2):
        settled(server, server.send(mail()))
    assert functions.loops[-1] is functions.loops[-2]


def test_a_function_has_a_time_limit(start_server):
    server = start_server(**functions.declaring("coroutine", timeout=0.1, max_attempts=2))
    assert "within 0.1 s" in settled(server, server.send(mail(subject="sleep")), "failed")["status_reason"]
