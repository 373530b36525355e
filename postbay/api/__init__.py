"""The operation table, and the interfaces made from it."""
