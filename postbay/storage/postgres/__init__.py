"""The back end for several nodes: PostgreSQL holds the mail and the search index."""
