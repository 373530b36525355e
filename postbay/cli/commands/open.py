"""`postbay open`."""

from pathlib import Path

import click

from postbay.cli.connection import client_options, connect


@click.command("open")
@click.option("--print", "only_print", is_flag=True, help="Print the link, and start no browser.")
@client_options
def open_inbox(
    only_print: bool, config_file: Path | None, url: str | None, key: str | None, workspace: str | None
) -> None:
    """Open the web inbox, signed in. The link works once, within ten minutes."""
    import os
    import sys
    import webbrowser

    link = connect(config_file, url, key, workspace).call("account_sign_in_link")["url"]
    click.echo(link)
    # Without a display, a text browser would take over the terminal and spend the link.
    has_display = sys.platform == "darwin" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_display and not only_print:
        webbrowser.open(link)
