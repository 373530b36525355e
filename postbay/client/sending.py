"""Files for outgoing mail."""

import base64
from pathlib import Path


def attachment(file: Path | str) -> dict[str, str]:
    """An item for the `attachments` of a send or a reply."""
    path = Path(file)
    return {"filename": path.name, "content_base64": base64.b64encode(path.read_bytes()).decode()}
