"""Lets nodes reach one port of the test's own loopback interface, as mirror.test:PORT."""

import contextlib
import socket
import threading

from vpc import GATEWAY, Vpc


def copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def accept(listener: socket.socket, port: int) -> None:
    while True:
        client, _ = listener.accept()
        with contextlib.suppress(OSError):
            server = socket.create_connection(("127.0.0.1", port))
            for ends in [(client, server), (server, client)]:
                threading.Thread(target=copy, args=ends, daemon=True).start()


def serve(vpc: Vpc, port: int) -> None:
    listener = vpc.socket()
    listener.bind((GATEWAY, port))
    listener.listen()
    threading.Thread(target=accept, args=[listener, port], daemon=True).start()
