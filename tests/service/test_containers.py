"""What container platforms impose: their own variables, a read-only image, an unknown user."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.launch import Server
from service.settings import Settings, StartError
from tests.service.asking import line, slope
from tests.service.conftest import DEFAULTS
from wmelm_core.numerics import kernel_cache

# In a mount namespace of its own: make the given folders read-only, except for the data folder.
READ_ONLY = """set -e
while [ "$1" != -- ]; do [ ! -d "$1" ] || mount --rbind -o ro "$1" "$1"; shift; done; shift
mount --bind "$WMELM_DATA_DIR" "$WMELM_DATA_DIR"
mount -o remount,bind,rw "$WMELM_DATA_DIR"
cd "$PWD"
exec unshare --map-user=54321 --map-group=54321 "$@"
"""
NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def test_the_variables_that_kubernetes_sets_for_services_change_nothing(monkeypatch):
    usual = Settings.read()
    for service in ("WMELM", "WMELM_SCHEDULER", "WMELM_WORKER", "WMELM_DATABASE", "WMELM_STORE"):
        for name in ("PORT", "PORT_80_TCP"):
            monkeypatch.setenv(f"{service}_{name}", "tcp://127.0.0.1:80")
        monkeypatch.setenv(f"{service}_SERVICE_HOST", "127.0.0.2")
        monkeypatch.setenv(f"{service}_SERVICE_PORT", "80")
    assert Settings.read() == usual
    assert Settings.read(port=9000).port == 9000
    for mistyped in ("eighty", "70000"):
        monkeypatch.setenv("WMELM_PORT", mistyped)
        with pytest.raises(StartError, match="WMELM_PORT"):
            Settings.read()


def test_it_trains_as_an_unknown_user_who_can_write_only_to_the_data_folder(tmp_path):
    if subprocess.run(["env", *NAMESPACE, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
    folders = ["/tmp", "/var/tmp", Path.home(), Path.cwd(), sys.prefix, *kernel_cache.folders()]
    server = Server(tmp_path / "data", **DEFAULTS, TMPDIR="/tmp", HOME="/dev/null")
    server.words[:0] = [*NAMESPACE, "sh", "-c", READ_ONLY, "sh", *map(str, folders), "--"]
    with server:
        assert slope(server, server.train(**line(3))["id"]) == 3
    assert (server.data_dir / "tmp").is_dir()
    assert "Traceback" not in server.log
