import random
import subprocess
import time

import pytest

from tests.outbound.support import Remote
from tests.reliability.load import Load, settings
from tests.reliability.support import POSTBAY, complaints, report, size, verify
from tests.support.senders import publish
from tests.support.server import eventually, running_process

pytestmark = pytest.mark.sqlite_only

SEED = size("SEED", 1)


@pytest.mark.parametrize(
    ("kills", "awaits_relay"),
    [
        pytest.param(2, False, id="brief"),
        # A delivery that a kill interrupted comes back only when its lease ends.
        pytest.param(size("KILLS", 10), True, id="whole", marks=pytest.mark.external),
    ],
)
def test_kill_9_loses_no_mail_and_no_job_and_doubles_no_reply(tmp_path, dns, kills, awaits_relay):
    publish(dns)
    moments, load = random.Random(SEED), Load(per_second=60, seed=SEED)
    with Remote() as relay:

        def start():
            return running_process(tmp_path / "data", dns, **settings(relay, purge_interval=1))

        for number in range(1, kills + 1):
            began = time.monotonic()
            with start() as server, load.on(server) as ending:
                start_seconds = time.monotonic() - began
                eventually(lambda: load.kept)
                time.sleep(moments.uniform(0, 1.2))
                ending.set()
                server.process.kill()
            if number % 10 == 0:
                _kill_while_starting(server, moments.uniform(0.7, 1) * start_seconds)
        with start() as server:
            load.check_mail(server)
            replies = load.check_jobs(server)
            repeats = load.check_deliveries(server, relay) if awaits_relay else "not counted"
    verify(server.config)
    assert not complaints(server)
    report(kills=kills, **load.counts, replies=replies, delivered_again=repeats)


def _kill_while_starting(server, seconds):
    command = [*POSTBAY, "serve", "--config", server.config]
    with server.log.open("ab") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        time.sleep(seconds)
        process.kill()
