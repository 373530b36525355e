"""Sending: compose, gates, sign, deliver."""
