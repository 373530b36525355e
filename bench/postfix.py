"""A Postfix instance of its own that delivers to a maildir, alone or with OpenDKIM and OpenDMARC."""

import os
import pwd
import shutil
from pathlib import Path

from bench.isolation import is_real_root
from bench.messages import DOMAIN
from bench.servers import Server, require_count, until
from bench.smtp_load import Sent

MAIN_CF = """\
compatibility_level = 3.6
myhostname = mx.{domain}
mydestination =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
alias_maps =
alias_database =
queue_directory = {folder}/queue
data_directory = {folder}/state
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
in_flow_delay = 0
smtpd_peername_lookup = no
smtpd_tls_security_level = may
smtpd_tls_chain_files = {certificate}
message_size_limit = 50000000
virtual_mailbox_limit = 0
virtual_mailbox_domains = {domain}
virtual_mailbox_base = {store}
virtual_mailbox_maps = static:maildir/
virtual_uid_maps = static:{owner.pw_uid}
virtual_gid_maps = static:{owner.pw_gid}
smtpd_milters = {milters}
"""

MASTER_CF = """\
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
retry unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""

# Both milters leave mail from 127.0.0.1 unchecked unless they are told of some other host to skip.
_MILTER_SETTINGS = {
    "opendkim": "Mode v\nNameservers 127.0.0.1\nInternalHosts {skipped}\n",
    "opendmarc": "SPFSelfValidate true\nSPFIgnoreResults true\nIgnoreHosts {skipped}\n",
}


class Postfix(Server):
    title = "Postfix alone"
    stop_grace = 0
    milters: tuple[str, ...] = ()

    @classmethod
    def missing(cls) -> str | None:
        if absent := [program for program in ("postfix", *cls.milters) if not shutil.which(program)]:
            return f"apt-get install {' '.join(absent)}"
        return None if is_real_root() else "run the benchmark as root, which Postfix needs"

    def launch(self) -> None:
        config, owner = self.folder / "config", pwd.getpwnam("nobody")
        for folder in (config, self.store, self.folder / "queue"):
            folder.mkdir()
        shutil.chown(self.store, owner.pw_uid)
        milters = " ".join(f"unix:{self._socket(milter)}" for milter in self.milters)
        paths = {"folder": self.folder, "store": self.store, "certificate": self.certificate}
        (config / "main.cf").write_text(MAIN_CF.format(domain=DOMAIN, owner=owner, milters=milters, **paths))
        (config / "master.cf").write_text(MASTER_CF.format(port=self.smtp_port))
        for file in config.iterdir():
            os.utime(file, (0, 0))  # Postfix pauses until its configuration is a few seconds old.
        for milter in self.milters:
            self._launch_milter(milter)
        self.processes.start("postfix", "-c", config, "start-fg")

    async def is_ready(self) -> bool:
        self.processes.require_alive()
        return all(self._socket(milter).exists() for milter in self.milters) and await super().is_ready()

    async def check(self, sent: Sent) -> None:
        async def queue_is_empty() -> bool:
            return not any(any((self.folder / "queue" / name).iterdir()) for name in ("incoming", "active"))

        await until(queue_is_empty, "Postfix to deliver its queue", pause=0.2)
        delivered = list(self.store.glob("maildir/new/*"))
        require_count(len(delivered), sent)
        if self.milters:
            require_count(sum(map(_passed, delivered)), sent, "verified")

    def _socket(self, milter: str) -> Path:
        return self.folder / f"{milter}.sock"

    def _launch_milter(self, milter: str) -> None:
        skipped, config = self.folder / "skipped-hosts", self.folder / f"{milter}.conf"
        skipped.write_text("192.0.2.1\n")
        common = f"Socket local:{self._socket(milter)}\nUMask 0\nAuthservID mx.{DOMAIN}\n"
        config.write_text(common + _MILTER_SETTINGS[milter].format(skipped=skipped))
        self.processes.start(milter, "-f", "-x" if milter == "opendkim" else "-c", config)


class PostfixWithMilters(Postfix):
    title = "Postfix with milters"
    milters = tuple(_MILTER_SETTINGS)


def _passed(file: Path) -> bool:
    with file.open("rb") as message:
        headers = message.read(4096)
    return all(verdict in headers for verdict in (b"spf=pass", b"dkim=pass", b"dmarc=pass"))
