"""From an empty machine to a working MX: the first configuration, and checks of the result."""
