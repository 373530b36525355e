"""Rewrites the files that are made from the code: `python -m tools.generate`."""

from pathlib import Path

from postbay.api import openapi, reference
from postbay.api.table import OPERATIONS
from tools import cli_table, settings_page

_REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference"
_NOTE = "<!-- Made by `python -m tools.generate`. Change the code, not this file. -->\n\n"


def files() -> dict[Path, str]:
    document = openapi.document(list(OPERATIONS.values()))
    return {
        _REFERENCE / "operations.md": _NOTE + reference.markdown(document),
        _REFERENCE / "configuration.md": _NOTE + settings_page.markdown(),
        **cli_table.files(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
        print(path)
