"""The `postbay` command. Each command imports what it needs when it runs, so that help is instant."""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from postbay import __version__
from postbay.cli import commands
from postbay.cli.examples import write_examples
from postbay.cli.exits import exiting_clearly
from postbay.cli.nouns import command_named, noun_groups

_EXAMPLES = [
    "serve",
    "tail",
    "emails list --status failed",
    "emails search invoice --all --json",
    "emails --help",
]


def _commands() -> list[click.Command]:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    modules = [importlib.import_module(f"{commands.__name__}.{name}") for name in names]
    return [one for module in modules for one in vars(module).values() if isinstance(one, click.Command)]


class _Root(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name) or command_named(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shown = sorted((name, one) for name, one in self.commands.items() if not one.hidden)
        for title, is_noun in ("Commands", False), ("Operations, as `postbay NOUN VERB`", True):
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name, one.get_short_help_str(formatter.width - 16))
                        for name, one in shown
                        if isinstance(one, click.Group) == is_noun
                    ]
                )

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, _EXAMPLES)

    def invoke(self, ctx: click.Context) -> Any:
        with exiting_clearly():
            return super().invoke(ctx)


@click.group(
    cls=_Root,
    commands=[*_commands(), *noun_groups()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="postbay")
def postbay() -> None:
    """Receive mail, and read it as data."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # mail holds characters that a locale may lack
        sys.stdout.reconfigure(errors="backslashreplace")
    postbay(prog_name="postbay")
