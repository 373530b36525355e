"""`postbay init`"""

from pathlib import Path

import click

from postbay.cli.options import config_option
from postbay.config.files import USUAL_FILES


@click.command()
@click.argument("domain")
@click.option("--hostname", metavar="NAME", help="This server's name in DNS. Default: mx.DOMAIN.")
@click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where to keep mail. Default: data, beside the file; /var/lib/postbay for /etc/postbay/config.toml.",
)
@config_option
def init(domain: str, hostname: str | None, data_dir: Path | None, config_file: Path | None) -> None:
    """Write a configuration for DOMAIN's real MX, and print the DNS records to publish.

    The file is ./config.toml unless --config names another. One that exists is never overwritten.
    """
    from postbay.hosting.first_config import set_up

    click.echo(set_up(config_file or USUAL_FILES[0], domain, hostname, data_dir))
