"""Downloads, from a server on the loopback interface that the test starts."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from cdcl_bench.datasets.download import Source, git_blob_id
from cdcl_bench.splits import build
from cdcl_bench.splits.manifest import Parameters
from cdcl_bench.splits.store import Recipe, recipes
from tests.conftest import refused, run


@pytest.fixture
def replies(corpus, monkeypatch):
    """The bodies to send, in turn, for the default split's one source."""
    data, bodies = corpus.read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not bodies:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return self.wfile.write(bodies.pop(0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        source = Source(f"http://127.0.0.1:{server.server_port}/train.jsonl", git_blob_id(data))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(build, "recipes", lambda: {"tvr-ood": Recipe("", Parameters("density", 0), [source])})
        yield bodies
        server.shutdown()


def test_only_a_whole_file_is_kept_and_then_reused(replies, corpus):
    data = corpus.read_bytes()
    replies += [data[:1000], data.replace(b"The", b"Her"), data]
    assert "cut off after 1,000" in refused("make-split")
    assert "checksum" in refused("make-split")
    assert not Path("cache").exists()
    assert "tvr-ood@v1" in run("make-split")
    assert "tvr-ood@v1" in run("make-split")


def test_a_failure_names_the_file_and_the_option(replies):
    message = refused("make-split")
    assert "/train.jsonl" in message and "--annotations train.jsonl" in message


def test_the_pin_is_gits_id_of_the_real_file(tvr_val):
    assert git_blob_id(tvr_val.read_bytes()) == recipes()["tvr-ood"].sources[1].git_blob
