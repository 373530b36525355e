"""format=flowed (RFC 3676): the sender's soft line breaks are taken out again."""

_SIGNATURE_SEPARATOR = "-- "


def unflow(text: str, delete_space: bool) -> str:
    if " \n" not in text and "\n " not in text and text[:1] != " ":
        return text
    # Joining costs a step of Python for each line, so a flood of tiny lines stays as it was sent.
    if text.count("\n") > len(text) // 10 + 200:
        return text
    output: list[str] = []
    open_depth = None  # the quote depth of a paragraph that goes on in the next line
    for line in text.removesuffix("\n").split("\n"):
        unquoted = line.lstrip(">")
        depth = len(line) - len(unquoted)
        content = unquoted.removeprefix(" ")
        is_separator = content == _SIGNATURE_SEPARATOR
        if depth != open_depth or is_separator:
            output.append("\n" + line[: len(line) - len(content)] if depth else "\n")
        flows = content.endswith(" ") and not is_separator
        output.append(content[:-1] if flows and delete_space else content)
        open_depth = depth if flows else None
    return "".join(output)[1:] + ("\n" if text.endswith("\n") else "")
