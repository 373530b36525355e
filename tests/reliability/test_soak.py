import time
from statistics import median

import pytest

from tests.outbound.support import Remote
from tests.reliability.load import Load, settings
from tests.reliability.support import MB, complaints, descriptors, memory, report, size, verify
from tests.support.senders import publish
from tests.support.server import running_process

pytestmark = [pytest.mark.external, pytest.mark.sqlite_only]

SECONDS = size("SOAK_SECONDS", 20)
SAMPLES_PER_QUARTER = 60
LOGS = ("postbay.db-wal", "search.db-wal")


def test_memory_descriptors_and_logs_stay_flat_under_mixed_load(tmp_path, dns):
    publish(dns)
    load = Load(per_second=size("SOAK_RATE", 15), seed=size("SEED", 1))
    with (
        Remote() as relay,
        running_process(tmp_path / "data", dns, **settings(relay, purge_interval=SECONDS / 4)) as server,
    ):
        with load.on(server):
            resident, open_files, logs = zip(*[_quarter(server) for _ in range(4)], strict=True)
        report(**load.counts, resident_mb=resident, descriptors=open_files, largest_wal_mb=logs)
        load.check_mail(server, every=20)
        report(replies=load.check_jobs(server))
        assert load.check_deliveries(server, relay) == 0
    verify(server.config)
    assert not complaints(server)
    # With less mail, the two page caches of 24 MB are still filling in the second half.
    allowance = 5 if load.counts["acknowledged"] >= 12_000 else 48
    assert resident[3] <= resident[2] + allowance
    assert open_files[3] <= open_files[1] + 5
    assert max(logs) <= 50


def _quarter(server):
    """The median of memory and of descriptors, and the largest write-ahead log."""
    resident, open_files, logs = [], [], []
    for _ in range(SAMPLES_PER_QUARTER):
        time.sleep(SECONDS / 4 / SAMPLES_PER_QUARTER)
        resident.append(memory(server))
        open_files.append(descriptors(server))
        logs += [(server.data_dir / name).stat().st_size for name in LOGS]
    return round(median(resident) / MB, 1), median(open_files), round(max(logs) / MB, 1)
