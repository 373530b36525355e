"""Pure functions on the bytes and text of a message."""
