"""Backs up a store, live or not, and restores one. A backup is a folder laid out like data_dir."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from postbay.care.progress import Progress
from postbay.config.settings import Settings
from postbay.errors import StartupError
from postbay.storage.blobs import LocalBlobFiles, alone_in, sync_directory
from postbay.storage.sqlite import upkeep
from postbay.storage.store import DATABASE, MIGRATED_MARK

_BACKUP_MARK = "postbay-backup"
_RESTORING_MARK = "restoring"
_SECRETS = ("*.key", "*.pem")


def refuse_shared_store(settings: Settings) -> None:
    if settings.storage.database or (settings.data_dir / MIGRATED_MARK).exists():
        raise StartupError(
            "`postbay backup` and `restore` are for a SQLite store. For PostgreSQL use pg_dump and "
            "pg_restore, and copy the bucket with your S3 server's tools. docs/scaling.md gives the order."
        )


def back_up(data_dir: Path, target: Path, progress: Progress) -> None:
    """An earlier backup in `target` stays whole until the new one is, and its large files are reused."""
    target.mkdir(0o700, parents=True, exist_ok=True)
    with _sole_writer(target):
        _check_target(data_dir, target)
        (target / _BACKUP_MARK).touch(0o600)
        with LocalBlobFiles(data_dir / "blobs").pinned():
            wanted = _copy_store(data_dir, target, progress)
        for file in target.glob("blobs/*/*"):
            if f"{file.parent.name}/{file.name}" not in wanted:
                file.unlink()


def _check_target(data_dir: Path, target: Path) -> None:
    if not (target / _BACKUP_MARK).exists():
        if any(entry.name != "lost+found" for entry in target.iterdir()):
            raise StartupError(f"{target} is neither empty nor a backup. Name another folder.")
    elif (target / "search.db").exists():
        raise StartupError(f"{target} has been used as a data_dir. Name another folder.")
    elif (target / DATABASE).exists():
        earlier, now = upkeep.origin(target / DATABASE), upkeep.origin(data_dir / DATABASE)
        if earlier.secret != now.secret or earlier.counter > now.counter:
            raise StartupError(
                f"{target} holds a backup of another store, or of a later state of this one. "
                "Nothing was changed. Name another folder."
            )


@contextmanager
def restoring(source: Path, data_dir: Path, progress: Progress) -> Iterator[None]:
    """The store exists inside the block. Until that has ended, the same restore may be run again."""
    if not (source / _BACKUP_MARK).exists():
        raise StartupError(f"{source} is not a backup. Name a folder that `postbay backup` wrote.")
    if not (source / DATABASE).exists():
        raise StartupError(f"The backup in {source} was never finished. Run `postbay backup` again.")
    data_dir.mkdir(0o700, parents=True, exist_ok=True)
    mark, database = data_dir / _RESTORING_MARK, data_dir / DATABASE
    with _sole_writer(data_dir):
        if not database.exists() and not Path(f"{database}-wal").exists():
            mark.touch(0o600)
            for stale in data_dir.glob("search.db*"):  # it would be ahead of the restored mail
                stale.unlink()
            _copy_store(source, data_dir, progress)
        elif not mark.exists() or upkeep.origin(database).secret != upkeep.origin(source / DATABASE).secret:
            raise StartupError(
                f"{data_dir} already holds a store. Nothing was changed. "
                "Stop the server and move that folder away, or change data_dir."
            )
        yield
        mark.unlink()


def _sole_writer(folder: Path) -> AbstractContextManager[None]:
    return alone_in(folder, f"Another postbay command is writing to {folder}. Wait for it.")


def _copy_store(source: Path, target: Path, progress: Progress) -> dict[str, str]:
    """The database gets its name last, so a folder that has one is complete. Returns the files it names."""
    unfinished = target / f"{DATABASE}.partial"
    upkeep.snapshot(source / DATABASE, unfinished, partial(progress.show, "Copying the database"))
    if faults := upkeep.faults(unfinished):
        unfinished.unlink()
        raise StartupError(f"{source / DATABASE} is damaged, so it was not copied: {faults[-1]}")
    wanted = upkeep.blob_files(unfinished)
    (target / "blobs").mkdir(0o700, exist_ok=True)
    for done, (location, sha256) in enumerate(wanted.items(), 1):
        original, copy = source / "blobs" / location, target / "blobs" / location
        if _hash_of(copy) != sha256:
            if original.exists():
                copy.parent.mkdir(0o700, exist_ok=True)
                _copy_file(original, copy)
            if _hash_of(copy) != sha256:
                progress.problem(f"{original} is missing or damaged")
        progress.show("Copying large messages", done, len(wanted))
    for pattern in _SECRETS:
        for secret in source.glob(pattern):
            _copy_file(secret, target / secret.name)
    for folder in *target.glob("blobs/*"), target / "blobs", target:
        sync_directory(folder)
    _put_in_place(unfinished, target / DATABASE)
    sync_directory(target)
    sync_directory(target.absolute().parent)
    return wanted


def _hash_of(file: Path) -> str | None:
    try:
        with file.open("rb") as reading:
            return hashlib.file_digest(reading, "sha256").hexdigest()
    except FileNotFoundError:
        return None


def _copy_file(original: Path, copy: Path) -> None:
    unfinished = copy.with_name(f"{copy.name}.partial")
    unfinished.touch(0o600)
    shutil.copyfile(original, unfinished)
    _put_in_place(unfinished, copy)


def _put_in_place(unfinished: Path, file: Path) -> None:
    with unfinished.open("rb") as written:
        os.fsync(written.fileno())
    unfinished.replace(file)
