"""Files for outgoing mail."""

import base64
import mimetypes
from pathlib import Path


def attachment(file: Path | str) -> dict[str, str]:
    """An item for the `attachments` of a send or a reply."""
    path = Path(file)
    content_type, compression = mimetypes.guess_type(path)
    return {
        "filename": path.name,
        "content_type": content_type if content_type and not compression else "application/octet-stream",
        "content_base64": base64.b64encode(path.read_bytes()).decode(),
    }
