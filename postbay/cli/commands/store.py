"""`postbay backup`, `restore`, `verify` and `reparse`"""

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
    from postbay.care.backup import back_up
    from postbay.cli.caring import settings_of_store, working

    with working() as bars:
        data_dir = settings_of_store(config_file).data_dir
        back_up(data_dir, folder, bars)
    bars.finish(f"Backed up {data_dir} to {folder}.")


@click.command()
@_folder_argument
@config_option
def restore(folder: Path, config_file: Path | None) -> None:
    """Make the store from the backup in DIR.

    It is then indexed and verified. An existing store is never overwritten.
    """
    from postbay.care.backup import restoring
    from postbay.care.progress import index_everything
    from postbay.care.verify import verify_store
    from postbay.cli.caring import check_owner, on_store, working
    from postbay.config.settings import load_settings

    with working() as bars:
        settings = load_settings(config_file)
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
