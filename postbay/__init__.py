"""Postbay: an SMTP receiving server that hands you mail as data."""

__version__ = "0.1.0"
