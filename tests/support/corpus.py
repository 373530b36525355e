"""Where the public test mail is. It is not part of the project: see docs/development.md."""

import os
from pathlib import Path

CORPUS = Path(os.environ.get("MAIL_CORPUS") or Path(__file__).parents[3] / "shared" / "corpus")
