"""Each numbered folder holds the SQL that takes a store to that version. It is written in SQLite's types."""

import secrets
from importlib.resources import files

from postbay import __version__
from postbay.errors import StartupError
from postbay.storage.transaction import Transaction


def _versions() -> list[list[str]]:
    folders = sorted((entry for entry in files(__name__).iterdir() if entry.name.isdigit()), key=str)
    return [
        [script.read_text(encoding="utf-8") for script in sorted(folder.iterdir(), key=str)]
        for folder in folders
    ]


async def migrate(tx: Transaction) -> None:
    await tx.define("CREATE TABLE IF NOT EXISTS store (version INTEGER, counter INTEGER, secret TEXT)")
    found, versions = await tx.value("SELECT version FROM store"), _versions()
    if found is None:
        found = 0
        tx.insert("store", version=0, counter=0, secret=secrets.token_hex(32))
    if found > len(versions):
        raise StartupError(
            f"This store was written by a newer Postbay: its format is {found}, and Postbay {__version__} "
            f"reads up to {len(versions)}. Upgrade Postbay. Nothing was changed."
        )
    for version, scripts in enumerate(versions[found:], start=found + 1):
        for script in scripts:
            for statement in script.strip().removesuffix(";").split(";\n"):
                await tx.define(statement)
        await tx.execute("UPDATE store SET version = ?", version)


async def signing_secret(tx: Transaction) -> bytes:
    return bytes.fromhex(await tx.value("SELECT secret FROM store"))
