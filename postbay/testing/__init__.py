"""Run Postbay inside a test."""
