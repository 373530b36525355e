"""The operation table: every row that a module in api/operations defines."""

import importlib
import pkgutil

from postbay.api import operations
from postbay.api.operation import Operation


def _collect() -> dict[str, Operation]:
    names = [module.name for module in pkgutil.iter_modules(operations.__path__)]
    modules = [importlib.import_module(f"{operations.__name__}.{name}") for name in names]
    return {
        row.name: row for module in modules for row in vars(module).values() if isinstance(row, Operation)
    }


OPERATIONS = _collect()
