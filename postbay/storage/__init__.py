"""All SQL, the blob store and the search index."""
