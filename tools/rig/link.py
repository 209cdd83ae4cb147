import socket
import socketserver
import threading
import time
from contextlib import suppress

VERSION_BYTE = b"MQTT\x05"
UNSUPPORTED_VERSION = b"\x20\x02\x00\x01"


class Link(socketserver.ThreadingTCPServer):
    """A way to a broker that is slow, or that makes it one from before MQTT 5."""

    daemon_threads = True

    def __init__(self, broker, bytes_per_second=1e12, on_mqtt_5="passes"):
        """An old broker "refuses" MQTT 5, "hangs up" or "says nothing"."""
        super().__init__(("127.0.0.1", 0), _Connection)
        self.broker, self.bytes_per_second, self.on_mqtt_5 = broker, bytes_per_second, on_mqtt_5
        self.config = broker.config | {"port": self.server_address[1]}
        self.bytes_from_broker = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        link, client = self.server, self.request
        first = client.recv(4096)
        if VERSION_BYTE in first and link.on_mqtt_5 != "passes":
            client.sendall(UNSUPPORTED_VERSION * (link.on_mqtt_5 == "refuses"))
            if link.on_mqtt_5 == "says nothing":
                client.recv(1)
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", link.broker.port)) as broker:
            broker.sendall(first)
            threading.Thread(target=self.carry, args=(client, broker), daemon=True).start()
            self.carry(broker, client)

    def carry(self, origin, target):
        with suppress(OSError):
            while content := origin.recv(16_384):
                time.sleep(len(content) / self.server.bytes_per_second)
                self.server.bytes_from_broker += len(content) * (target is self.request)
                target.sendall(content)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
