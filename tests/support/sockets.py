"""Clients that connect and then say little or nothing."""

import contextlib
import resource
import socket

import psutil

ORDINARY_FILE_LIMIT = 1024


def limit_files(process):
    for member in [process, *process.children(recursive=True)]:
        member.rlimit(psutil.RLIMIT_NOFILE, (ORDINARY_FILE_LIMIT, ORDINARY_FILE_LIMIT))


@contextlib.contextmanager
def idle_clients(port, *beginnings, count=1100):
    """Each sends one of the beginnings, in turn, and no more."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        clients = []
        for index in range(count):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 60)))
            clients[-1].sendall(beginnings[index % len(beginnings)])
        yield clients


def read_to_end(client):
    """Returns once the server has hung up."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := client.recv(2**16):
            received += more
    return received
