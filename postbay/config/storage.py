"""The [storage] section."""

from pydantic import ByteSize

from postbay.config.values import Section


class StorageSettings(Section):
    min_free_space: ByteSize | None = None
    """With less free, SMTP answers 452. Unset: 200 MB, or a twentieth of a smaller disk."""
