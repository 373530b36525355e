"""Carrying out `postbay NOUN VERB`."""

import sys
from typing import Any

import click
from click.core import ParameterSource

from postbay.cli import text
from postbay.cli.connection import connect
from postbay.cli.exits import exit_for_result
from postbay.cli.parameters import arguments_from, flag
from postbay.cli.saving import save
from postbay.client import ApiError, Client
from postbay.client.table import operations

Json = dict[str, Any]


def run_operation(name: str, /, **given: Any) -> None:
    from postbay.cli.display import show

    arguments = arguments_from(operations()[name], given)
    if "url" in operations()[name]["arguments"]:
        _check_which_url(arguments)
    client = connect(given["config_file"], given["url"], given["key"], given["workspace"])
    output = given.get("output") or ("." if name == "emails_download_eml" and not given["as_json"] else None)
    try:
        result = (
            _whole_list(client, name, arguments) if given.get("all_pages") else client.call(name, **arguments)
        )
    except ApiError as error:
        if given["as_json"]:
            click.echo(text.as_json({"error": error.details}))
        raise
    if output:
        filename = f"{arguments['id']}.eml" if "part_index" not in result else result["filename"]
        if path := save(client.download(result["url"]), output, filename or "", force=given["force"]):
            click.echo(text.as_json({"path": str(path)}) if given["as_json"] else text.line(str(path)))
        return
    if given["as_json"]:
        click.echo(text.as_json(result))
    else:
        show(name, result, is_whole=bool(given.get("all_pages")))
    sys.exit(exit_for_result(result))


def _check_which_url(arguments: Json) -> None:
    """An agent's address mistaken for the server's would be sent the key."""
    source = click.get_current_context().get_parameter_source
    typed = {name for name in ("url", "key") if source(name) is ParameterSource.COMMANDLINE}
    if typed == {"url"} and "url" not in arguments and arguments.get("kind") != "pull":
        raise click.UsageError(
            f"Give the agent's address as {flag('url')}. If you mean the Postbay server's, set POSTBAY_URL."
        )


def _whole_list(client: Client, name: str, arguments: Json) -> Json:
    pages = list(client.pages(name, **arguments))
    return pages[-1] | {"items": [item for page in pages for item in page["items"]]}
