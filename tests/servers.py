"""Fixtures of remote file systems. They listen on loopback."""

import threading
import uuid

import fsspec
import pytest

from tests.running import LOOPBACK


@pytest.fixture(scope="module")
def s3():
    """An S3 server on loopback, which processes that start later use as well."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield fsspec.filesystem("s3")
        fsspec.get_filesystem_class("s3").clear_instance_cache()
    server.stop()


@pytest.fixture
def bucket(s3):
    name = uuid.uuid4().hex
    s3.mkdir(name)
    return f"s3://{name}"


@pytest.fixture
def ftp(tmp_path):
    """The URL of an FTP server, whose files are in the folder "served"."""
    pytest.importorskip("pyftpdlib")
    from pyftpdlib import authorizers, handlers, ioloop, servers

    (tmp_path / "served").mkdir()

    class Handler(handlers.FTPHandler):
        authorizer = authorizers.DummyAuthorizer()

    Handler.authorizer.add_user("me", "hush", str(tmp_path / "served"), "elradfmw")
    server, stop = servers.FTPServer((LOOPBACK, 0), Handler, ioloop.IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.serve_forever(0.01, blocking=False, handle_exit=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield f"ftp://me:hush@{LOOPBACK}:{server.address[1]}"
    stop.set()
    thread.join()
    fsspec.get_filesystem_class("ftp").clear_instance_cache()
