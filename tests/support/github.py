"""A loopback server that stands in for GitHub. No test downloads from anywhere else."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hbelief.papers import downloads


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, cache):
    folder.mkdir()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        patch.setattr(downloads, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        patch.setenv(downloads.CACHE_VARIABLE, str(cache))
        patch.setenv("no_proxy", "127.0.0.1")
        try:
            yield folder
        finally:
            server.shutdown()


def publish(served, pinned, content):
    file = served / pinned.repository.name / pinned.repository.commit / pinned.path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file
