"""The default back end: one SQLite file for mail and another for the search index."""
