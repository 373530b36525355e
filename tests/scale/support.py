"""Real nodes, each a process of its own, on one PostgreSQL and one S3 store."""

import itertools
import smtplib
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from postbay.api.access import new_key
from tests.care.support import command
from tests.support.server import running_process

_WITH_CLOCK = """import time
true_time = time.time_ns
time.time_ns = lambda: true_time() + {} * 10**9
from postbay.cli import main
main()"""


class Cluster(ExitStack):
    def __init__(self, servers, folder, dns, **settings):
        super().__init__()
        self.storage = servers.settings(folder)
        self.settings = settings
        self._servers, self._folder, self._dns = servers, folder, dns
        self.key = new_key()
        self._numbers = itertools.count()

    def start(self, *seconds_ahead):
        """A node for each clock given, all at the same moment."""
        with ThreadPoolExecutor(len(seconds_ahead)) as threads:
            return list(threads.map(self._start, seconds_ahead))

    def new_data_dir(self):
        data_dir = self._folder / f"node{next(self._numbers)}"
        data_dir.mkdir(0o700)
        (data_dir / "admin.key").write_text(self.key)
        return data_dir

    def _start(self, seconds_ahead):
        data_dir = self.new_data_dir()
        program = sys.executable, "-c", _WITH_CLOCK.format(seconds_ahead)
        node = running_process(data_dir, self._dns, command=program, storage=self.storage, **self.settings)
        return self.enter_context(node)

    def query(self, sql):
        return self._servers.postgres.query(sql, url=self.storage["database"])

    def command(self, *arguments, status=0):
        return command(self._folder / "no-node", *arguments, status=status, storage=self.storage)

    def objects(self):
        return self._servers.objects(self._folder)


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(work, items))


def reply_code(node, raw):
    try:
        node.send(raw)
    except smtplib.SMTPResponseException as refusal:
        return refusal.smtp_code
    return 250


def is_ready(node):
    return node.api.get(f"{node.url}/readyz").is_success


def every(node, path, **params):
    items, page = [], {"cursor": None, "has_more": True}
    while page.get("has_more", page["cursor"]):
        page = node.get(path, limit=100, **params, **{"cursor": page["cursor"]} if page["cursor"] else {})
        items += page["items"]
    return items
