"""Hands approved mail to its agent: webhook, pull or function."""
