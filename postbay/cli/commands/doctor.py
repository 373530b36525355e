"""`postbay doctor` and `postbay ready`"""

import sys
from pathlib import Path

import click

from postbay.cli.options import config_option

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@config_option
def doctor(config_file: Path | None) -> None:
    """Check DNS, ports, TLS, disk and relay. Each finding names its fix. Exits 1 on a fault."""
    from postbay.hosting.checkup import examine
    from postbay.logs import printable

    levels = []
    for finding in examine(config_file):
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(level + printable(f"{finding.subject}: {finding.message}"))
        if finding.fix:
            click.echo(printable(f"{'':8}Fix: {finding.fix}"))
        levels.append(finding.level)
    click.echo(f"\nFaults: {levels.count('fault')}. Warnings: {levels.count('warning')}.")
    sys.exit(int("fault" in levels))


@click.command()
@config_option
def ready(config_file: Path | None) -> None:
    """Exit 0 if the local server can take mail. For health checks."""
    from postbay.client import PostbayError
    from postbay.hosting.probe import ask_readiness

    try:
        ask_readiness(config_file)
    except PostbayError as error:
        raise click.ClickException(str(error)) from None  # exits 1, the only failure that Docker defines
    click.echo("ready")
