"""Options that many commands take."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    envvar="POSTBAY_CONFIG",
    help="The configuration file. Default: ./config.toml, then /etc/postbay/config.toml.",
)
