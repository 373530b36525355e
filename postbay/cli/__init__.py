"""The `postbay` command. Each command imports what it needs when it runs, so that help is instant."""

import importlib
import pkgutil
import sys

import click

from postbay import __version__
from postbay.cli import commands
from postbay.errors import StartupError


def _commands() -> list[click.Command]:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    modules = [importlib.import_module(f"{commands.__name__}.{name}") for name in names]
    return [one for module in modules for one in vars(module).values() if isinstance(one, click.Command)]


@click.group(commands=_commands(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="postbay")
def postbay() -> None:
    """Receive mail, and read it as data."""


def main() -> None:
    try:
        postbay(prog_name="postbay")
    except StartupError as error:
        sys.exit(f"postbay: {error}")
