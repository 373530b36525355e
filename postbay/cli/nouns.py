"""`postbay NOUN VERB`, for every row of the operation table."""

from collections import defaultdict
from functools import partial

import click

from postbay.cli.connection import client_options
from postbay.cli.examples import WithExamples, examples_of
from postbay.cli.parameters import parameters
from postbay.cli.running import run_operation
from postbay.cli.saving import attachments_save, saving_options
from postbay.client.table import is_paged, operations

_RENAMED = {"list_history": "history_list", "get_email_history_item": "history_get"}
_DOWNLOADS = ("emails_download_eml", "attachments_get")


def words_of(name: str) -> tuple[str, str]:
    noun, _, verb = _RENAMED.get(name, name).partition("_")
    return noun, verb.replace("_", "-")


def command_named(name: str) -> click.Command | None:
    """An operation also answers to its own name, as in `postbay emails_list`."""
    name = name.replace("-", "_")
    return _command(name) if name in operations() else None


class _Noun(WithExamples, click.Group):
    """Builds only the command that is asked for."""

    def __init__(self, noun: str, verbs: dict[str, str]) -> None:
        more = [attachments_save] if noun == "attachments" else []
        names = sorted([*verbs, *(str(one.name) for one in more)])
        examples = [_examples(name)[0] for name in verbs.values()]
        super().__init__(noun, more, short_help=", ".join(names), examples=examples)
        self._verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self._verbs, *self.commands])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(cmd_name) or command_named(self._verbs.get(cmd_name.replace("_", "-"), ""))


def noun_groups() -> list[click.Group]:
    nouns: dict[str, dict[str, str]] = defaultdict(dict)
    for name in operations():
        noun, verb = words_of(name)
        nouns[noun][verb] = name
    return [_Noun(noun, verbs) for noun, verbs in nouns.items()]


def _command(name: str) -> click.Command:
    operation = operations()[name]
    options = list(parameters(operation))
    if is_paged(operation):
        options.append(click.Option(["--all", "all_pages"], is_flag=True, help="Follow the list to its end."))
    if name in _DOWNLOADS:
        options += saving_options()
    options.append(click.Option(["--json", "as_json"], is_flag=True, help="Print the answer as JSON."))
    command = WithExamples(
        words_of(name)[1],
        callback=partial(run_operation, name),
        params=options,
        help=f"{operation['description']}\n\nPermission: {operation['permission']}.",
        examples=_examples(name),
    )
    return client_options(command)


def _examples(name: str) -> list[str]:
    return [" ".join((*words_of(name), rest)) for rest in examples_of(name)]
