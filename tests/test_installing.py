"""The ways to install: make's set-up, the lock, the client alone and the compose file."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import yaml
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
# Python 3.9, as far as a check of the version can tell.
OLD_PYTHON = f"""#!/bin/sh
[ "$1" = --version ] && exec echo Python 3.9.2
exec {sys.executable} -c "import sys; sys.version_info = (3, 9, 2); $2"
"""


def wheel(project, folder):
    (path,) = WheelBuilder(str(project)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_an_old_python_is_refused_and_the_venv_that_it_left_is_replaced(tmp_path):
    (old := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    for program in (old, old.with_name("uv")):
        program.write_text(OLD_PYTHON)
        program.chmod(0o755)
    # With no index, the script gets as far as fetching uv.
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    options = {"cwd": tmp_path, "env": offline, "capture_output": True, "text": True}

    refused = subprocess.run([ROOT / "scripts/make-venv", old], **options)
    assert refused.returncode == 1
    assert all(words in refused.stderr for words in ("3.11", "Python 3.9.2", "PYTHON="))

    retried = subprocess.run([ROOT / "scripts/make-venv", sys.executable], **options)
    assert "No matching distribution found for uv" in retried.stderr
    assert f"3.{sys.version_info.minor}" in subprocess.check_output([old, "-V"], text=True)


def test_the_client_alone_is_the_same_package_and_needs_only_httpx_and_numpy(tmp_path):
    alone, whole = wheel(ROOT / "wmelm_client", tmp_path), wheel(ROOT, tmp_path)
    package = {name: text for name, text in whole.items() if name.startswith("wmelm_client/")}
    assert "wmelm_client/__init__.py" in package
    assert {name: text for name, text in alone.items() if ".dist-info" not in name} == package

    service, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "wmelm_client")
    )
    assert [need.partition(">")[0] for need in client["dependencies"]] == ["httpx", "numpy"]
    assert not any("wmelm" in need for need in service["dependencies"])
    assert client["version"] == service["version"]


def test_tritonclient_does_not_cap_the_locked_ml_dtypes():
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    (locked,) = (package for package in packages if package["name"] == "ml-dtypes")
    assert tuple(map(int, locked["version"].split("."))) > (0, 5, 4)


def test_no_replicated_compose_service_publishes_a_port():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    replicated = {name: service for name, service in services.items() if "deploy" in service}
    assert not any("ports" in service for service in replicated.values())
    assert services["api"]["depends_on"].keys() <= replicated.keys()
    assert services["api"]["ports"] == ["127.0.0.1:8001:8000"]
