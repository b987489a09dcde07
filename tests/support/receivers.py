"""A webhook's receiver."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def receiver():
    """`answer` gives an event's status and headers. `tries` has all, and `events` the accepted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            event |= {"authorization": self.headers["Authorization"], "at": time.monotonic()}
            status, headers = server.answer(event)
            server.tries.append(event)
            if status == 200:
                server.events.append(event)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tries = []
        server.events = []
        server.answer = lambda _: (200, {})
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
