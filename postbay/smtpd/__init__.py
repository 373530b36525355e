"""The SMTP listener: dialogue, limits and TLS."""

import warnings

# It imports typing.ByteString, at which Python 3.15 warns. That would fail users' tests under `-W error`.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import aiosmtpd.proxy_protocol  # noqa: F401
