"""Keeps one broken TLS connection from closing all the others of its process.

Python leaves a broken pipe in OpenSSL's error queue, and then reports it for healthy connections
(https://github.com/python/cpython/issues/148594). Dask's peers hang up abruptly all the time.
"""

import ssl
from contextlib import suppress
from functools import cache

from distributed import Client, Worker, WorkerPlugin
from tornado.iostream import SSLIOStream


@cache
def isolate_connections() -> None:
    """From now on, empty the error queue whenever a connection of this process closes."""
    close, context = SSLIOStream.close_fd, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_forget(stream: SSLIOStream) -> None:
        close(stream)
        with suppress(ssl.SSLError):
            context.set_ciphers("")  # Python has no call for it, but this one's failure does it

    SSLIOStream.close_fd = close_and_forget  # type: ignore[method-assign, assignment]


class _IsolateConnections(WorkerPlugin):
    name = "phm-tls"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        isolate_connections()


def isolate_cluster(client: Client) -> None:
    """Do so here, on the scheduler, and on the workers, also those that join later."""
    if client.scheduler.address.startswith("tls://"):
        isolate_connections()
        client.run_on_scheduler(isolate_connections)
        client.register_plugin(_IsolateConnections())
