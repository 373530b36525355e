"""A function that Postbay calls for each email. Put this file beside config.toml, and add there:

[[agents.declared]]
name = "greeter"
kind = "function"
function = "function_agent:handle"

[[inboxes]]
address = "hello@postbay.test"
agent = "greeter"
"""


def handle(job):
    return {"reply": {"body_text": f"Thank you for writing about: {job['data']['email']['subject']}"}}
