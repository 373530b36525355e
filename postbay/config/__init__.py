"""Settings: one module for each section of config.toml."""
