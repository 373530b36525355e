"""The `postbay` pytest fixture. Pytest loads this for every run, so it imports the server only on use."""
