from contextlib import suppress

from tests.agents import functions
from tests.agents.support import QUICK, Setup, settled
from tests.support.server import mail, running, running_process


def test_jobs_in_flight_survive_kill_9(tmp_path, dns, receiver):
    receiver.answer = receiver.hang
    with running_process(tmp_path / "data", dns, agents=QUICK) as server:
        setup = Setup(server, receiver, timeout=2, concurrency=4)
        ids = [setup.send() for _ in range(8)]
        receiver.wait_for(4)
        server.process.kill()
    receiver.released.set()
    with running(tmp_path / "data", dns, agents=QUICK) as server:
        for email_id in ids:
            settled(server, email_id)
    assert len({job["id"] for job in receiver.jobs}) == 8
    assert len(receiver.jobs) >= 12


def test_a_clean_shutdown_gives_jobs_back_without_spending_an_attempt(tmp_path, dns, receiver):
    receiver.answer = receiver.hang
    with running(tmp_path / "data", dns, agents=QUICK) as server:
        email_id = Setup(server, receiver, timeout=3600, max_attempts=1).send()
        receiver.wait_for(1)
    receiver.released.set()
    with running(tmp_path / "data", dns, agents=QUICK) as server:
        settled(server, email_id)
    assert [(job["id"], job["attempt"]) for job in receiver.jobs] == [(receiver.jobs[0]["id"], 1)] * 2


def test_a_hung_function_blocks_neither_other_mail_nor_shutdown(tmp_path, dns):
    with running_process(tmp_path / "data", dns, **functions.declaring("plain", timeout=3600)) as server:
        settled(server, server.send(mail(subject="hang")), "processing")
        settled(server, server.send(mail()))
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_an_email_that_kills_the_process_is_set_aside(tmp_path, dns):
    settings = functions.declaring("plain", timeout=2, max_attempts=1)
    with running_process(tmp_path / "data", dns, **settings) as server:
        with suppress(OSError):  # it may die before it has answered
            server.send(mail(subject="crash"))
        assert server.process.wait(60) == 1
    settings["agents"]["declared"][0]["function"] = "builtins:len"  # a second attempt would succeed
    with running(tmp_path / "data", dns, **settings) as server:
        (email_id,) = server.ids()
        assert "lease ran out" in settled(server, email_id, "failed")["status_reason"]
