"""The page's main path in Firefox, driven by the WebDriver protocol."""

import re

import httpx
import numpy as np
import pytest

from benchmarks import backends
from benchmarks.launch import PATIENCE, Program, free_port, until
from tests.page.browsing import as_csv
from tests.service.conftest import require

SELECT_ALL = "\ue009a"  # Control and A
QUIET = {
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}


class Firefox:
    def __init__(self, http):
        self.http = http

    def send(self, command, **fields):
        reply = self.http.post(command, json=fields)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def on(self, xpath, command, **fields):
        """Waits for the element, and acts on it."""
        [element] = self.send("element", using="xpath", value=xpath).values()
        self.send(f"element/{element}/{command}", **fields)

    def run(self, script):
        return self.send("execute/sync", script=f"return {script}", args=[])


@pytest.fixture
def firefox(tmp_path):
    require("firefox-esr", "geckodriver")
    port = free_port()
    driver = [backends.find("geckodriver"), "--host", "127.0.0.1", "--port", port]
    options = {"binary": backends.find("firefox-esr"), "args": ["-headless"], "prefs": QUIET}
    wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": PATIENCE * 250}}
    url = f"http://127.0.0.1:{port}"
    with (
        Program([*driver, "--websocket-port", 0], tmp_path / "geckodriver.log") as program,
        httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http,
    ):
        until(lambda: "Listening" in program.log)
        session = Firefox(http).send("session", capabilities={"alwaysMatch": wanted})["sessionId"]
        http.base_url = f"{url}/session/{session}"
        yield Firefox(http)
        http.delete(f"{url}/session/{session}")


def test_from_a_file_to_a_chart_and_a_prediction(firefox, server, tmp_path):
    x = np.linspace(0, 5, 40)
    (path := tmp_path / "page-firefox.csv").write_text(as_csv({"x": x, "other": x % 1, "y": 3 * x}))
    firefox.send("url", url=server.url)
    firefox.on("//input[@type='file']", "value", text=str(path))
    firefox.on("//label[.='other']/input", "click")
    firefox.on("//option[.='ELM']", "click")
    firefox.on("//button[.='Train']", "click")
    firefox.on("//*[@aria-label='y against x']//canvas", "click")
    firefox.on("//input[@aria-label='x']", "value", text=SELECT_ALL)
    firefox.on("//input[@aria-label='x']", "value", text="1,5")
    firefox.on("//button[.='Predict']", "click")
    firefox.on("//*[@role='status']/p[not(@class='note')]", "click")
    answer = firefox.run("document.querySelector('[role=status]').textContent")
    assert float(re.match(r"y = (\S+)", answer)[1]) == pytest.approx(4.5, abs=0.01)
    assert firefox.run("document.querySelectorAll('.error').length") == 0
