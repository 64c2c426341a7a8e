"""DingTalk, WeCom, Feishu and Lark reject a post with HTTP 200 and an error code in the body."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import apprise
import pytest
import requests

from psi_monitor.config.schema import ChatSettings
from psi_monitor.errors import MonitorError
from psi_monitor.notifications.chat import post_chat_message

TOKEN = "a1b2c3d4" * 4


@pytest.fixture
def mock_responses(monkeypatch):
    """Redirect every request to a loopback mock, and yield the list of bodies that it responds with."""
    response_bodies = []
    original_send = requests.adapters.HTTPAdapter.send

    class WebhookHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(response_bodies.pop(0)).encode())

    def send_to_mock(adapter, request, **options):
        request.url = f"http://127.0.0.1:{server.server_port}{urlsplit(request.url).path}"
        return original_send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_mock)
    with HTTPServer(("127.0.0.1", 0), WebhookHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield response_bodies
        server.shutdown()


@pytest.mark.parametrize(
    ("service", "code_key", "error_code"),
    [("dingtalk", "errcode", 310000), ("wecombot", "errcode", 93000), ("feishu", "code", 9499), ("lark", "code", 9499)],
)
def test_error_code_in_http_200_response_fails_delivery(mock_responses, service, code_key, error_code):
    chat = ChatSettings(name="team", url=f"{service}://{TOKEN}")
    mock_responses += [{code_key: 0}, {code_key: error_code}]
    post_chat_message(chat, "March", "loans is critical")
    with pytest.raises(MonitorError, match="did not accept the message"):
        post_chat_message(chat, "March", "loans is critical")
    assert not mock_responses


@pytest.mark.parametrize("version", ["1.9.4", "1.12.0"])
def test_apprise_version_that_ignores_error_codes_is_rejected(project, monkeypatch, version):
    monkeypatch.setattr(apprise, "__version__", version)
    project.start(chat=[{"name": "team", "url": f"dingtalk://{TOKEN}"}])
    assert f"{version} is installed" in project("check", code=2).out
