"""Writing a download to disk. A name from mail is only ever a new, visible file in the chosen folder."""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import click

from postbay.cli.connection import client_options, connect
from postbay.cli.examples import WithExamples
from postbay.cli.text import line
from postbay.client import PostbayError

_NAME_BYTES = 200
_LONGEST_SUFFIX = 12


def safe_name(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(char if char.isprintable() else "_" for char in last).lstrip(".-~ ").rstrip(". ")
    stem, suffix = _split(plain or "attachment")
    return stem.encode()[:_NAME_BYTES].decode(errors="ignore") + suffix


def _split(name: str) -> tuple[str, str]:
    path = Path(name)
    return (path.stem, path.suffix) if len(path.suffix) <= _LONGEST_SUFFIX else (name, "")


def save(chunks: Iterator[bytes], output: str, name: str, *, force: bool) -> Path | None:
    """`output` is a folder, a file, or `-` for standard output, which gives None."""
    if output == "-":
        if sys.stdout.isatty():
            raise PostbayError("Raw mail could take control of the terminal. Pipe it, or name a file.")
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return None
    first = next(chunks, b"")  # a refusal comes before any file is touched
    try:
        return _write(itertools.chain([first], chunks), output, name, force)
    except FileExistsError as error:
        raise PostbayError(
            f"{error.filename} exists. Name another file, or replace it with --force."
        ) from None
    except OSError as error:
        raise PostbayError(f"Cannot write {error.filename or output}: {error.strerror}.") from None


def _write(chunks: Iterator[bytes], output: str, name: str, force: bool) -> Path:
    path = Path(output)
    is_folder = output.endswith("/") or path.is_dir()
    is_new = is_folder or not path.exists()
    with _new_file(path, safe_name(name)) if is_folder else path.open("wb" if force else "xb") as file:
        try:
            file.writelines(chunks)
            file.flush()
        except BaseException:
            if is_new:
                Path(file.name).unlink()
            raise
    return Path(file.name)


def _new_file(folder: Path, name: str) -> BinaryIO:
    folder.mkdir(parents=True, exist_ok=True)
    (stem, suffix), number = _split(name), 1
    while True:
        try:
            return (folder / name).open("xb")
        except FileExistsError:
            number += 1
            name = f"{stem}-{number}{suffix}"


def saving_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["-o", "--output"],
            type=click.Path(allow_dash=True),
            help="Save it: in a folder (one that exists, or a path ending in /), as a file, or - for a pipe.",
        ),
        click.Option(["--force"], is_flag=True, help="Replace the file that --output names."),
    ]


@click.command("save", cls=WithExamples, examples=["attachments save ID", "attachments save ID -o invoices"])
@click.argument("id")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False), default=".", help="The folder. Default: this."
)
@click.option("--source", type=click.Choice(["received", "sent"]), default="received")
@client_options
def attachments_save(id: str, output: str, source: str, **connection: Any) -> None:
    """Save all of an email's attachments, and print their paths. No file is replaced."""
    client = connect(**connection)
    attachments = client.call("sent_get" if source == "sent" else "emails_get", id=id)["attachments"]
    if not attachments:
        click.echo("This email has no attachments.", err=True)
    for one in attachments:
        link = client.call("attachments_link", id=id, part_index=one["part_index"], source=source)
        path = save(client.download(link["url"]), f"{output or '.'}/", one["filename"] or "", force=False)
        click.echo(line(str(path)))
