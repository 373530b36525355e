"""Workspaces, domains and inboxes: setting them up and keeping them in order."""
