"""The API, its docs and the page, through a TLS proxy with a path prefix."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from tests.service.asking import CURVE, WAIT

PREFIX = "/tools/ml"


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=proxy")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem.Encoding.PEM)
        + key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@pytest.fixture(scope="module")
def proxy(server, tmp_path_factory):
    """Its URL. Like nginx, it strips the prefix and rewrites Host."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            del self.headers["Host"]
            headers = {**self.headers, "X-Forwarded-Prefix": PREFIX}
            link = HTTPConnection("127.0.0.1", server.port)
            link.request(self.command, self.path.removeprefix(PREFIX), body, headers)
            reply = link.getresponse()
            content = reply.read()
            link.close()
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(content)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as listener:
        listener.handle_error = lambda *_: None  # a browser first rejects the certificate
        context = self_signed(tmp_path_factory.mktemp("proxy") / "proxy.pem")
        listener.socket = context.wrap_socket(
            listener.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{listener.server_port}{PREFIX}"
        listener.shutdown()


@pytest.fixture
def tab(browser, proxy):
    """It fails its test if it asks for anything outside the prefix; such requests are not sent."""
    tab, strays = browser.new_page(ignore_https_errors=True), []
    tab.route(
        lambda url: not url.startswith((f"{proxy}/", "blob:")),
        lambda route: (strays.append(route.request.url), route.abort()),
    )
    yield tab
    tab.context.close()
    assert not strays


def test_links_in_replies_lead_through_the_proxy(proxy):
    with httpx.Client(verify=False, trust_env=False, follow_redirects=True, timeout=60) as client:
        made = [client.post(f"{proxy}/train/", params=WAIT, json=CURVE) for _ in range(2)][-1]
        assert client.get(made.url.join(made.headers["Location"])).json()["id"] == made.json()["id"]
        first = client.get(f"{proxy}/models?limit=1")
        assert len(client.get(first.url.join(first.json()["next"])).json()["models"]) == 1


def test_the_docs_show_and_call_the_service_with_no_internet(proxy, tab):
    tab.goto(f"{proxy}/docs")
    tab.get_by_text("Is the process alive?").click()
    tab.get_by_role("button", name="Try it out").click()
    with tab.expect_response(f"{proxy}/health/live") as reply:
        tab.get_by_role("button", name="Execute").click()
    assert reply.value.ok
    tab.goto(f"{proxy}/redoc")
    expect(tab.get_by_role("heading", name="Train a model")).to_be_visible()


def test_the_page_predicts_and_shows_commands_with_the_public_address(server, proxy, tab):
    model = server.train()
    with tab.expect_response(f"{proxy}/predict") as reply:
        tab.goto(f"{proxy}/#/models/{model['id']}")
        tab.get_by_role("button", name="Predict").click()
    assert reply.value.ok
    expect(tab.locator(".command", has_text=f"curl {proxy}/predict")).to_have_count(1)
