"""`postbay backup`, `restore`, `verify`, `reparse` and `migrate`"""

from pathlib import Path

import click

from postbay.cli.options import config_option

_folder_argument = click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))


@click.command()
@_folder_argument
@config_option
def backup(folder: Path, config_file: Path | None) -> None:
    """Copy the store, secrets included, to DIR.

    The server may be running. An earlier backup in DIR is brought up to date.
    """
    from postbay.care.backup import back_up, refuse_shared_store
    from postbay.cli.caring import settings_of_store, working

    with working() as bars:
        settings = settings_of_store(config_file)
        refuse_shared_store(settings)
        back_up(settings.data_dir, folder, bars)
    bars.finish(f"Backed up {settings.data_dir} to {folder}.")


@click.command()
@_folder_argument
@config_option
def restore(folder: Path, config_file: Path | None) -> None:
    """Make the store from the backup in DIR.

    It is then indexed and verified. An existing store is never overwritten.
    """
    from postbay.care.backup import refuse_shared_store, restoring
    from postbay.care.progress import index_everything
    from postbay.care.verify import verify_store
    from postbay.cli.caring import check_owner, on_store, working
    from postbay.config.settings import load_settings

    with working() as bars:
        settings = load_settings(config_file)
        refuse_shared_store(settings)
        check_owner(settings.data_dir)
        with restoring(folder, settings.data_dir, bars):
            on_store(settings, lambda store: index_everything(store, bars))
            count = on_store(settings, lambda store: verify_store(store, bars))
    bars.finish(f"Restored {count} emails to {settings.data_dir}.")


@click.command()
@config_option
def verify(config_file: Path | None) -> None:
    """Check every hash and reference in the store.

    The server may be running. Exits with 1 on damage.
    """
    from postbay.care.verify import verify_store
    from postbay.cli.caring import on_store, settings_of_store, working

    with working() as bars:
        count = on_store(settings_of_store(config_file), lambda store: verify_store(store, bars))
    bars.finish("The store is damaged." if bars.problems else f"Checked {count} emails: no damage.")


@click.command()
@config_option
def reparse(config_file: Path | None) -> None:
    """Read all stored mail again, and index it anew.

    Ids, verdicts and states are kept. Threads may merge, and never split.
    """
    from postbay.care.reparse import reparse_store
    from postbay.cli.caring import on_store, settings_of_store, working

    with working() as bars:
        result = on_store(settings_of_store(config_file), lambda store: reparse_store(store, bars))
    bars.finish(f"Read {result.read} emails again: {result.changed} changed.")


@click.command()
@config_option
def migrate(config_file: Path | None) -> None:
    """Move the SQLite store to PostgreSQL and S3.

    Stop the server, set storage.database and storage.blobs, and run this. If it is cut short, run it again.
    """
    import uvloop

    from postbay.cli.caring import check_owner, require_sqlite_store, working
    from postbay.config.settings import load_settings
    from postbay.errors import StartupError
    from postbay.storage.store import require_extras

    with working() as bars:
        settings = load_settings(config_file)
        if not settings.storage.database:
            raise StartupError("Set storage.database and storage.blobs first, to where the mail should go.")
        require_sqlite_store(settings)
        check_owner(settings.data_dir)
        require_extras()
        from postbay.care.migration import migrate_store

        count = uvloop.run(migrate_store(settings.data_dir, settings.storage, bars))
    bars.finish(f"Moved {count} emails to PostgreSQL and S3, and checked the copy. The nodes can start.")
