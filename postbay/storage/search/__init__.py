"""Full-text search: what is indexed, when, and how a query is read."""
