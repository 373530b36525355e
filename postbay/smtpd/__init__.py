"""The SMTP listener: dialogue, limits and TLS."""
