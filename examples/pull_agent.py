"""Asks for each email and answers it. It needs no public address.

postbay agents create --name greeter --kind pull
postbay inboxes create --address hello@postbay.test --agent-id AGENT_ID
POSTBAY_KEY=$(cat data/admin.key) python examples/pull_agent.py http://127.0.0.1:8025 AGENT_ID
"""

import os
import sys

import httpx

url, agent_id = sys.argv[1:]
headers = {"Authorization": f"Bearer {os.environ['POSTBAY_KEY']}"}

with httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60) as api:
    while True:
        job = api.post(f"/agents/{agent_id}/claim").raise_for_status().json()["job"]
        if job:
            reply = {"body_text": f"Thank you for writing about: {job['data']['email']['subject']}"}
            api.post(
                f"/jobs/{job['id']}/finish", json={"outcome": "processed", "reply": reply}
            ).raise_for_status()
