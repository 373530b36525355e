"""The `postbay` command. Each command imports what it needs when it runs, so that help is instant."""

import sys

import click

from postbay import __version__
from postbay.cli.doctor import doctor
from postbay.cli.serve import serve
from postbay.errors import StartupError


@click.group(commands=[serve, doctor], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="postbay")
def postbay() -> None:
    """Receive mail, and read it as data."""


def main() -> None:
    try:
        postbay(prog_name="postbay")
    except StartupError as error:
        sys.exit(f"postbay: {error}")
