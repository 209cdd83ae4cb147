"""A stand-in for Home Assistant's Supervisor, from its developer documentation: the MQTT service,
and ingress, which strips its prefix and passes the other headers on from an address of its own."""

import http.client
import http.server
import json
import threading

TOKEN = "the-supervisors-token"
INGRESS_PATH = "/api/hassio_ingress/Xy_1-z"
INGRESS_ADDRESS = "127.0.0.2"


class Supervisor(http.server.ThreadingHTTPServer):
    def __init__(self, ingress_port, broker=None):
        super().__init__(("127.0.0.1", 0), _Request)
        self.ingress_port, self.broker = ingress_port, broker
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Request(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(f"{INGRESS_PATH}/"):
            self._pass_on()
        elif self.path == "/panel":
            frame = f'<iframe src="{INGRESS_PATH}/" width="1000" height="1000"></iframe>'
            self._answer(200, frame.encode(), [("Content-Type", "text/html")])
        elif self.path != "/services/mqtt":
            self._answer(404, b"")
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._answer(401, b"")
        elif broker := self.server.broker:
            service = {"addon": "core_mosquitto", "ssl": False, "protocol": "3.1.1"}
            service |= {"host": "127.0.0.1", "port": str(broker.port)}
            service |= {"username": "osard", "password": broker.password}
            self._answer(200, json.dumps({"result": "ok", "data": service}).encode())
        else:
            self._answer(400, b'{"result": "error", "message": "Service not enabled"}')

    def do_POST(self):
        self.do_GET()

    def _pass_on(self):
        addon = http.client.HTTPConnection(
            "127.0.0.1", self.server.ingress_port, source_address=(INGRESS_ADDRESS, 0)
        )
        addon.request(
            self.command,
            self.path.removeprefix(INGRESS_PATH),
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            {**self.headers, "X-Ingress-Path": INGRESS_PATH, "X-Forwarded-For": "192.0.2.1"},
        )
        with addon.getresponse() as response:
            self._answer(response.status, response.read(), response.getheaders())
        addon.close()

    def _answer(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in headers:
            if name not in ("Transfer-Encoding", "Connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
