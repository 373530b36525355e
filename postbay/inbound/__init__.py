"""The one way in: route, read, verify, judge, thread, commit."""
