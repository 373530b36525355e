"""Run Postbay inside a test. See docs/python.md.

Pytest imports this package in every run, so its names are loaded when they are first used.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from postbay.testing.dns import DnsServer
    from postbay.testing.mailbox import AsyncPostbay, Postbay
    from postbay.testing.starting import start

__all__ = ["AsyncPostbay", "DnsServer", "Postbay", "start"]

_MODULES = {"AsyncPostbay": "mailbox", "DnsServer": "dns", "Postbay": "mailbox", "start": "starting"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
