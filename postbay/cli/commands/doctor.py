"""`postbay doctor`"""

import sys
from pathlib import Path

import click

from postbay.cli.options import config_option


@click.command()
@config_option
def doctor(config_file: Path | None) -> None:
    """Check each domain's MX, SPF and DMARC records. Exits 1 on a fault."""
    from postbay.auth.audit import audit_domain
    from postbay.config.settings import load_settings
    from postbay.logs import printable

    settings = load_settings(config_file)
    faulty = False
    for domain in settings.domains:
        for finding in audit_domain(
            domain, hostname=settings.hostname, nameservers=settings.dns.nameservers or None
        ):
            click.echo(printable(f"{finding.level:8}{finding.subject}: {finding.message}"))
            if finding.fix:
                click.echo(printable(f"{'':8}Fix: {finding.fix}"))
            faulty |= finding.level == "fault"
    sys.exit(int(faulty))
