"""A client for Postbay's API. See docs/python.md."""

from postbay.client.client import Client
from postbay.client.errors import ApiError, BadSignature, NoMail, PostbayError, Unreachable
from postbay.client.local import connect
from postbay.client.sending import attachment
from postbay.client.webhooks import verify_webhook

__all__ = [
    "ApiError",
    "BadSignature",
    "Client",
    "NoMail",
    "PostbayError",
    "Unreachable",
    "attachment",
    "connect",
    "verify_webhook",
]
