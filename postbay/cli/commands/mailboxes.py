"""`postbay import` and `export`"""

from pathlib import Path

import click

from postbay.cli.options import config_option


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--inbox", "address", required=True, metavar="ADDRESS", help="Where the mail goes.")
@config_option
def import_(path: Path, address: str, config_file: Path | None) -> None:
    """Add mail from mbox, Maildir or .eml files.

    PATH is a file, or a folder with any of them inside. Mail keeps its date, is not called verified and
    wakes no agent. Running this again adds nothing twice.
    """
    from postbay.care.importing import import_mail, inbox_for
    from postbay.care.sources import Sources
    from postbay.cli.caring import on_store, settings_of_store, working
    from postbay.storage.store import Store

    async def work(store: Store) -> str:
        inbox, sources = await inbox_for(store, address), Sources(path, bars)
        result = await import_mail(store, sources, inbox, address, bars)
        if not (result.added or result.known or sources.deleted or bars.problems):
            bars.problem(f"There is no mail in {path}.")
        left_out = {
            "already there": result.known,
            "marked as deleted": sources.deleted,
            "files that are not mail": sources.other_files,
        }
        notes = [f"Left out, {reason}: {count}." for reason, count in left_out.items() if count]
        if inbox.retention_days:
            notes.append(f"This inbox deletes mail that is over {inbox.retention_days} days old.")
        return " ".join([f"Imported {result.added} emails into {inbox.address}.", *notes])

    with working() as bars:
        summary = on_store(settings_of_store(config_file), work)
    bars.finish(summary)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["mbox", "maildir"], case_sensitive=False),
    help="Default: maildir if PATH is a folder, otherwise mbox.",
)
@click.option("--inbox", "address", metavar="ADDRESS", help="Only this inbox; '*@DOMAIN' for a catch-all.")
@click.option("--approved-only", is_flag=True, help="Leave out mail that is rejected or held.")
@config_option
def export(
    path: Path, kind: str | None, address: str | None, approved_only: bool, config_file: Path | None
) -> None:
    """Write received and sent mail to an mbox or a Maildir."""
    from postbay.care.exporting import export_maildir, export_mbox, inbox_at
    from postbay.cli.caring import on_store, settings_of_store, working
    from postbay.storage import walk
    from postbay.storage.store import Store

    async def work(store: Store) -> int:
        inbox_id = (await store.db.read(inbox_at, address)).id if address else None
        write = export_maildir if kind == "maildir" or (not kind and path.is_dir()) else export_mbox
        return await write(store, walk.live(inbox_id, approved_only=approved_only), path, bars)

    with working() as bars:
        count = on_store(settings_of_store(config_file), work)
    bars.finish(f"Exported {count} emails to {path}.")
