"""How a command finds its server."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from postbay.cli.options import config_option

if TYPE_CHECKING:
    from postbay.client import Client


_OPTIONS = [
    click.option("--url", envvar="POSTBAY_URL", metavar="URL", help="The server. Default: the local one."),
    click.option(
        "--key",
        envvar="POSTBAY_KEY",
        metavar="KEY",
        help="An API key; POSTBAY_KEY keeps it out of `ps`. Default: the operator's, from admin.key.",
    ),
    click.option(
        "--workspace",
        envvar="POSTBAY_WORKSPACE",
        metavar="NAME",
        help="With the operator's key: the workspace to work in. Default: the first.",
    ),
    config_option,
]


def client_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Gives a command `config_file`, `url`, `key` and `workspace`, which are what `connect` takes."""
    for option in _OPTIONS if isinstance(command, click.Command) else reversed(_OPTIONS):
        command = option(command)
    return command


def connect(
    config_file: Path | None = None,
    url: str | None = None,
    key: str | None = None,
    workspace: str | None = None,
) -> Client:
    from postbay import client

    return client.connect(config_file, url, key, workspace)
