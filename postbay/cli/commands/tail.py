"""`postbay tail`"""

import time
from collections.abc import Iterator
from typing import Any

import click

from postbay.cli import text
from postbay.cli.connection import client_options, connect
from postbay.cli.examples import WithExamples
from postbay.cli.exits import Exit, exit_for_error
from postbay.client import Client, PostbayError

Json = dict[str, Any]

_RETRY_SECONDS = 1


@click.command(
    cls=WithExamples, examples=["tail", "tail --to support@postbay.test -n 10", "tail --json | jq .subject"]
)
@click.option("--to", help="Only mail to this address.")
@click.option("--from", "from_", help="Only mail from this address.")
@click.option("--inbox-id", help="Only mail in this inbox.")
@click.option(
    "-n", "--last", type=click.IntRange(0, 100), default=0, help="Begin with this many earlier emails."
)
@click.option("--json", "as_json", is_flag=True, help="Print each email as one line of JSON.")
@client_options
def tail(
    to: str | None, from_: str | None, inbox_id: str | None, last: int, as_json: bool, **connection: Any
) -> None:
    """Show mail as it arrives, rejected mail too, until Ctrl-C.

    If the server restarts, this goes on where it was.
    """
    for email in _arrivals(connect(**connection), {"to": to, "from": from_, "inbox_id": inbox_id}, last):
        click.echo(text.as_json(email, indent=None) if as_json else _summary(email))


def _arrivals(client: Client, filters: Json, last: int) -> Iterator[Json]:
    # No mail is this old, so the answer is only the cursor of the present moment.
    cursor = client.call("emails_list", since="start", received_at_lte="1971-01-01")["cursor"]
    earlier = client.call("emails_list", limit=last or 1, **filters)["items"][:last]
    click.echo(f"Waiting for mail at {client.url}", err=True)
    yield from reversed(earlier)
    shown = {(email["id"], email["status"]) for email in earlier}
    change, is_connected = None, True
    while True:
        try:
            # Unlike emails_wait, this is woken by held and rejected mail too.
            change = client.call("status_counts", since=change)["cursor"]
            for page in client.pages("emails_list", since=cursor, **filters):
                cursor = page["cursor"]
                yield from (email for email in page["items"] if (email["id"], email["status"]) not in shown)
            is_connected = True
        except PostbayError as error:
            if exit_for_error(error) is not Exit.TRY_LATER:
                raise
            if is_connected:
                click.echo(f"postbay: {text.line(str(error))} Trying again.", err=True)
            change, is_connected = None, False
            time.sleep(_RETRY_SECONDS)


def _summary(email: Json) -> str:
    """The subject comes last, where it cannot pass for another field."""
    trust = "verified" if email["sender_verified"] else "unverified"
    sender, recipients = text.cell("from", email["from"]), text.cell("to", email["envelope"]["rcpt_to"])
    route = f"{sender or '-'} ({trust}) -> {recipients}"
    moment = text.cell("received_at", email["received_at"])
    return f"{moment}  {email['id']}  {email['status']}  {route}  {text.cell('subject', email['subject'])}"
