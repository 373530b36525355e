"""The [storage] section."""

import re
from typing import Annotated, Self

from pydantic import ByteSize, Field, HttpUrl, SecretStr, model_validator

from postbay.config.values import WHOLE_SIZE, Section

# With a bare @, /, ? or # in the password, a piece of it would be taken for the host, and shown in errors.
_DATABASE_URL = re.compile(r"postgres(ql)?://([^@/?#]*@)?[^@#]*")


class StorageSettings(Section):
    database: SecretStr | None = None
    """`postgresql://user:password@host/database`, shared by all nodes. Unset: SQLite under `data_dir`."""
    blobs: Annotated[str, Field(pattern=r"^s3://[^/]+")] | None = None
    """`s3://bucket/prefix`, for large messages. It goes with `database`."""
    s3_endpoint: HttpUrl | None = None
    """The S3-compatible server. Unset: Amazon's."""
    s3_region: str = "us-east-1"
    """The bucket's region."""
    s3_access_key_id: str = ""
    """Unset: the variable `AWS_ACCESS_KEY_ID`."""
    s3_secret_access_key: SecretStr = SecretStr("")
    """Unset: the variable `AWS_SECRET_ACCESS_KEY`."""
    min_free_space: Annotated[ByteSize, WHOLE_SIZE] | None = None
    """With less free under `data_dir`, SMTP answers 452. Unset: 200 MB, or a twentieth of a smaller disk."""

    @model_validator(mode="after")
    def _shared_together(self) -> Self:
        if (self.database is None) != (self.blobs is None):
            raise ValueError("set both storage.database and storage.blobs, or neither")
        if self.database and not _DATABASE_URL.fullmatch(self.database.get_secret_value()):
            raise ValueError(
                'write storage.database like "postgresql://user:password@host/database", '
                "with any @, /, ? or # in the password as %40, %2F, %3F or %23"
            )
        return self
