"""Turns bodies and attachments into text that a program or a language model can read."""
