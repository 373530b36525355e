"""The server's figures in Prometheus' text format."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from postbay import __version__, clock
from postbay.api.services import Services
from postbay.errors import StorageUnavailable
from postbay.metrics import Metrics, Timings
from postbay.storage import jobs
from postbay.storage.search.backlog import unindexed_count
from postbay.storage.store import Store


@dataclass(frozen=True, slots=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


async def exposition(services: Services, http_connections: int) -> bytes:
    families = [
        *await _backlogs(services.store),
        *_counts(services.metrics),
        *_resources(services, http_connections),
        *ProcessCollector(registry=None).collect(),
    ]
    return generate_latest(_Scrape(families))


def _counts(seen: Metrics) -> Iterator[Metric]:
    yield _counter("messages", "Messages accepted.", seen.messages)
    yield _counter("message_bytes", "Size of the messages accepted.", seen.message_bytes)
    yield _counter("messages_repeated", "Accepted messages that were a sender's retry.", seen.repeats)
    yield _counter("messages_verified", "Accepted messages with a verified sender.", seen.verified)
    yield _counter("emails", "Emails stored, by their first status.", seen.emails, "status")
    yield _counter("verdicts", "Results of checking senders.", seen.verdicts, "check", "result")
    yield _counter("smtp_refusals", "SMTP refusals.", seen.refusals, "reason")
    yield _counter(
        "operations", "API operations, over any interface.", seen.operations, "operation", "status"
    )
    yield _histogram("intake", "From a message's last byte until it is on disk.", {(): seen.intake})
    yield _histogram("operation", "Time in API operations.", seen.operation_timings, "operation")


async def _backlogs(store: Store) -> list[Metric]:
    """The other figures matter most when the store is down, so its failure does not fail the scrape."""
    readable = "store_readable", "Whether this scrape could read the database."
    try:
        queues = await store.db.read(jobs.depths)
        unindexed = await store.db.read(unindexed_count, store.index)
    except StorageUnavailable:
        return [_gauge(*readable, 0)]
    now = clock.now()
    depths = {one.queue: one.jobs for one in queues}
    ages = {one.queue: max(0, now - one.oldest) / clock.SECOND for one in queues}
    return [
        _gauge(*readable, 1),
        _gauge("queue_jobs", "Jobs waiting or under way.", depths, "queue"),
        _gauge("queue_oldest_age_seconds", "Age of the oldest job.", ages, "queue"),
        _gauge("index_backlog_messages", "Messages not yet in the search index.", unindexed),
    ]


def _resources(services: Services, http_connections: int) -> Iterator[Metric]:
    connections = {"http": http_connections}
    if count := services.metrics.smtp_connections:
        connections["smtp"] = count()
    disk = shutil.disk_usage(services.settings.data_dir)
    yield _gauge("connections", "Open connections.", connections, "protocol")
    yield _gauge("disk_free_bytes", "Free space under data_dir.", disk.free)
    yield _gauge("disk_size_bytes", "Size of the file system of data_dir.", disk.total)
    yield _gauge("disk_low", "Whether SMTP answers 452 for lack of space.", services.store.is_low_on_space())
    yield _gauge("build_info", "The running version.", {__version__: 1}, "version")


def _counter(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"postbay_{name}", meaning, labels=labels), values)


def _gauge(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"postbay_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: float | Mapping[Any, float]) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(_label_values(key), value)
    return family


def _histogram(name: str, meaning: str, values: Mapping[Any, Timings], *labels: str) -> Metric:
    family = HistogramMetricFamily(f"postbay_{name}_duration_seconds", meaning, labels=labels)
    for key, timings in values.items():
        family.add_metric(_label_values(key), timings.buckets(), timings.total_seconds)
    return family


def _label_values(key: object) -> Sequence[str]:
    return [str(part) for part in (key if isinstance(key, tuple) else [key])]
