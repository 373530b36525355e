"""Where each operation is offered."""

from postbay.api.operation import Operation

EVERYDAY_PATH = "/mcp"
FULL_PATH = "/mcp/full"


def paths_of(operation: Operation) -> list[str]:
    if operation.name == "emails_source":  # a raw message would flood a model, hidden text and all
        return []
    return [EVERYDAY_PATH, FULL_PATH] if operation.everyday else [FULL_PATH]
