"""Commands that are not operations. Every click command in these modules is offered."""
