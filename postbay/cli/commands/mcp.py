"""`postbay mcp`."""

from pathlib import Path

import click

from postbay.cli.connection import client_options, connect


@click.command()
@click.option("--full", is_flag=True, help="Offer every operation, not only the everyday ones.")
@client_options
def mcp(
    full: bool, config_file: Path | None, url: str | None, key: str | None, workspace: str | None
) -> None:
    """Serve MCP on standard input and output.

    Your MCP client starts this command. It passes each call to the running server.
    """
    import asyncio

    from postbay.cli.mcp_stdio import serve_stdio

    asyncio.run(serve_stdio(connect(config_file, url, key, workspace), "/mcp/full" if full else "/mcp"))
