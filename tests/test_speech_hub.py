"""Downloads of model files, from a mock hub on the loopback interface."""

import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.utils import httpx

from anchored_nmt.speech import hub

CONTENT = b'{"model_type": "whisper"}'


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"ETag": "a" * 40, "X-Repo-Commit": "b" * 40, "Content-Length": len(CONTENT)}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(hf_hub_download, endpoint=endpoint, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(hub, "hf_hub_download", download)
        yield
        server.shutdown()


@pytest.mark.parametrize("constant", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_a_timeout_too_large_for_epoll_does_not_prevent_a_download(mock_hub, monkeypatch, constant):
    monkeypatch.setattr(constants, constant, 1_500_000_000)
    assert hub.fetch_model_file("owner/model", "config.json").read_bytes() == CONTENT


def test_a_transport_error_means_that_the_file_is_unavailable(monkeypatch):
    monkeypatch.setattr(hub, "hf_hub_download", mock.Mock(side_effect=httpx.ReadTimeout("timed out")))
    assert hub.fetch_model_file("owner/model", "config.json") is None
