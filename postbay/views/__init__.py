"""Stored mail as callers and agents are shown it."""
