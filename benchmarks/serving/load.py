"""Load from wrk on loopback, and the CPU time that it costs the server."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

MOST_REQUESTS = 200_000  # in one run

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("body", "rb"):read("*a")
local left = %d
function response()
  left = left - 1
  if left == 0 then wrk.thread:stop() end
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%%d, %%f, %%d, %%f, %%f]", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50), latency:percentile(99)))
end
"""


@dataclass(frozen=True)
class Cost:
    """Seconds: the server's CPU time for each request, the latency, and the length of the run."""

    cpu: float
    median: float
    p99: float
    seconds: float
    requests: int

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


@dataclass(frozen=True)
class Call:
    """A POST to the server whose process is `pid`."""

    pid: int
    url: str
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})

    def once(self) -> httpx.Response:
        options = {"timeout": 120, "trust_env": False, "verify": False}
        reply = httpx.post(self.url, content=self.body, headers=self.headers, **options)
        return reply.raise_for_status()

    def load(self, seconds: int, connections: int = 1) -> Cost:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "body").write_bytes(self.body)
            (folder / "post.lua").write_text(_SCRIPT % MOST_REQUESTS)
            words = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=20", "-spost.lua"]
            words += [f"-H{name}: {value}" for name, value in self.headers.items()]
            before = cpu_seconds(self.pid)
            run = subprocess.run(
                [*words, self.url],
                cwd=folder,
                check=True,
                capture_output=True,
                timeout=seconds + 30,
            )
            used = cpu_seconds(self.pid) - before
        count, duration, failed, median, p99 = json.loads(run.stdout.splitlines()[-1])
        if failed or not count:
            raise RuntimeError(f"{failed} of {count} requests to {self.url} failed")
        return Cost(used / count, median / 1e6, p99 / 1e6, duration / 1e6, count)


def cpu_seconds(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system
