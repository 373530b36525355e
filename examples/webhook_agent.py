"""A webhook that checks each request's signature, and answers the email.

postbay agents create --name greeter --kind webhook --webhook-url http://127.0.0.1:9000/
postbay inboxes create --address hello@postbay.test --agent-id AGENT_ID
WEBHOOK_SECRET=whsec_... python examples/webhook_agent.py 9000
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            job = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        answer = {"reply": {"body_text": f"Thank you for writing about: {job['data']['email']['subject']}"}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("Listening on port", server.server_port, flush=True)
server.serve_forever()
