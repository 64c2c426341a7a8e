"""Simulates a firewall that drops a connection's packets without closing it."""

import socket
import threading
from contextlib import suppress

import sqlalchemy as sa


class Relay:
    """A loopback TCP proxy that stops forwarding on all connections once either peer sends `stall_trigger`."""

    def __init__(self, url, stall_trigger=None):
        self.stall_trigger = stall_trigger
        self.stall_event = threading.Event()
        self._server_url = sa.make_url(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.url = self._server_url.set(port=self._listener.getsockname()[1])
        if stall_trigger == b"":
            self.stall_event.set()

    def __enter__(self):
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_):
        for open_socket in (self._listener, *self._sockets):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
            open_socket.close()

    def resume(self):
        """Resume forwarding for new connections. Dropped bytes are not retransmitted."""
        self.stall_trigger = None
        self.stall_event.clear()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.append(client)
                if not self.stall_event.is_set():
                    server = socket.create_connection(("127.0.0.1", self._server_url.port))
                    self._sockets.append(server)
                    for endpoints in ((client, server), (server, client)):
                        threading.Thread(target=self._forward_bytes, args=endpoints, daemon=True).start()

    def _forward_bytes(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if self.stall_trigger is not None and self.stall_trigger in data:
                    self.stall_event.set()
                if self.stall_event.is_set():
                    return
                target.sendall(data)
