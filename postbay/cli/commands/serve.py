"""`postbay serve`"""

import gc
from pathlib import Path

import click

from postbay.cli.options import config_option


@click.command()
@config_option
@click.option(
    "--capture",
    is_flag=True,
    help="For testing an application: accept any recipient, AUTH and client, and send nothing out.",
)
def serve(config_file: Path | None, capture: bool) -> None:
    """Run the server: SMTP, HTTP and workers."""
    gc.disable()  # until it is ready: starting makes many objects and little garbage
    from dns._features import force

    force("doh", False)  # or dnspython imports two HTTP libraries, a tenth of the time to start
    from postbay.cli.serving import serve_until_stopped
    from postbay.config.settings import load_settings

    serve_until_stopped(load_settings(config_file), capture=capture)
