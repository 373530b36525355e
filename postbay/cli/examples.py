"""The examples in the help."""

from collections.abc import Iterable
from typing import Any

import click

from postbay.cli.parameters import flag, path_arguments
from postbay.client.table import is_paged, operations

_WRITTEN = {
    "agents_create": [
        "helpdesk --kind webhook --webhook-url https://app.example.com/mail",
        "worker --kind pull",
    ],
    "agents_update": ["ID --max-attempts 5"],
    "attachments_get": ["ID 0", "ID 0 --output invoices/"],
    "conversations_list": ["--awaiting you", "--search refund --all --json"],
    "domains_create": ["example.com"],
    "emails_download_eml": ["ID", "ID --output message.eml", "ID --output - | grep ^Received:"],
    "emails_get": ["ID", "ID --links all", "ID --json"],
    "emails_list": ["", "--status failed", "--from customer@example.com --all --json"],
    "emails_reply": ["ID --body-text 'Thanks, we are on it.'", "ID --reply-all --body-text-file answer.txt"],
    "emails_search": ["invoice has:attachment", "'\"order 1042\"' --sender-verified", "-- refund -test"],
    "emails_send": [
        "--to customer@example.com --subject Invoice --body-text 'Attached.' --attach invoice.pdf",
        "--to customer@example.com --subject Report --body-text-file - --wait < report.txt",
    ],
    "emails_wait": [
        "--to signup@postbay.test --timeout 60",
        "--subject code --json | jq -r '.email.codes[0]'",
    ],
    "inboxes_create": ["support@postbay.test", "--expires-in 3600 --with-key"],
    "inboxes_update": [
        "ID --agent-id AGENT_ID",
        "ID --clear agent_id",
        "ID --policy require_verified=true --policy allow=example.com,example.org",
    ],
    "jobs_finish": ["ID --outcome processed --reply body_text='All done.'"],
    "keys_create": ["reports --scope read", "watcher --permissions emails.list,emails.show"],
}


def write_examples(formatter: click.HelpFormatter, lines: Iterable[str]) -> None:
    with formatter.section("Examples"):
        formatter.write("".join(f"  postbay {line.rstrip()}\n" for line in lines))


class WithExamples(click.Command):
    def __init__(self, *args: Any, examples: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.examples = examples

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, self.examples)


def examples_of(name: str) -> list[str]:
    """What follows `postbay NOUN VERB`."""
    if name in _WRITTEN:
        return _WRITTEN[name]
    operation = operations()[name]
    in_path = path_arguments(operation)
    words = [argument.upper() for argument in in_path]
    for argument, facts in operation["arguments"].items():
        if facts.get("required") and argument not in in_path:
            words += [flag(argument), facts.get("choices", [argument.upper()])[0]]
    plain = " ".join(words)
    return [plain, f"{plain} {'--all --json' if is_paged(operation) else '--json'}".lstrip()]
