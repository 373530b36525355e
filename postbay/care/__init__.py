"""Care of the store: backup, verify, reparse, import, export and retention."""
