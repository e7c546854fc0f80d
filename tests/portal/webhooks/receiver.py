"""A receiver on loopback, which verifies each delivery with the standardwebhooks library."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        receiver.requests.append(self)
        try:
            self.message = Webhook(receiver.secret).verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.answer(401)
        return receiver.behave(self)

    def accept(self):
        self.server.accepted.append((self.headers["webhook-id"], self.message))
        self.answer(204)

    def answer(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self, host, port):
        super().__init__((host, port), Handler)
        self.port, self.secret = self.server_address[1], "whsec_bm9uZQ=="
        self.requests, self.accepted, self.behave = [], [], Handler.accept

    def server_bind(self):
        self.socket.bind(self.server_address)  # without the base class's look-up of its own name
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        pass  # senders hang up on purpose

    @property
    def types(self):
        return [message["type"] for _, message in self.accepted]


@contextmanager
def receiving(host="127.0.0.1", port=0, tls=None):
    with Receiver(host, port) as receiver:
        if tls:
            receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
