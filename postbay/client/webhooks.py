"""Checking that a webhook request comes from Postbay."""

from collections.abc import Mapping
from typing import Any

from postbay.client.errors import BadSignature


def verify_webhook(secret: str, body: bytes, headers: Mapping[str, str]) -> dict[str, Any]:
    """The job in a request. `body` must be the bytes received, not JSON that was parsed and written again."""
    from standardwebhooks.webhooks import Webhook, WebhookVerificationError

    webhook = Webhook(secret)
    try:
        job: dict[str, Any] = webhook.verify(body, dict(headers.items()))
    except (WebhookVerificationError, ValueError) as error:
        raise BadSignature(f"This request is not from Postbay: {error}.") from None
    return job
