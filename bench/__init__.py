"""The benchmark: the real server beside its peers. docs/performance.md gives the method."""


class BenchError(Exception):
    """A run that cannot give a true figure."""
