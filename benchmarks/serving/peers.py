"""MLServer, in an environment of its own, and the bare app."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np

from benchmarks.launch import Program, free_port, until
from benchmarks.serving.load import Call

# httptools gives MLServer's uvicorn the same parser as ours.
PACKAGES = ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "mlserver-lightgbm==1.7.1", "httptools"]
RUNTIMES = {
    "linear": "mlserver_sklearn.SKLearnModel",
    "lightgbm": "mlserver_lightgbm.LightGBMModel",
}
_FIT = """
import joblib, lightgbm, numpy, sklearn.linear_model
X, y = numpy.load("rows.npz").values()
joblib.dump(sklearn.linear_model.LinearRegression().fit(X, y), "linear/model.joblib")
lightgbm.LGBMRegressor(verbose=-1).fit(X, y).booster_.save_model("lightgbm/model.bst")
"""


class Peer(Program):
    url: str

    def wait_for(self, *paths: str) -> None:
        def answering() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError(f"The peer ended:\n{self.log}")
            with (
                suppress(httpx.TransportError),
                httpx.Client(trust_env=False, verify=False) as http,
            ):
                return all(http.get(self.url + path).is_success for path in paths)
            return False

        until(answering)


class Bare(Peer):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        words = [sys.executable, "-m", "uvicorn", "bare:app", "--app-dir", Path(__file__).parent]
        words += ["--host=127.0.0.1", f"--port={port}", "--lifespan=off", "--no-access-log"]
        super().__init__([*words, "--no-server-header", "--no-proxy-headers"], folder / "bare.log")

    def wait(self) -> None:
        self.wait_for("/")


class MLServer(Peer):
    """Serves a linear model and LightGBM's defaults, in one process, with no access log."""

    def __init__(self, environment: Path, folder: Path, X: np.ndarray, y: np.ndarray) -> None:
        python, command = environment / "bin/python", environment / "bin/mlserver"
        if not command.exists():
            # Older versions of pip cannot resolve MLServer's requirements.
            uv = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
            install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python]
            subprocess.run([*install, *PACKAGES], check=True)
        for name, runtime in RUNTIMES.items():
            (folder / name).mkdir(parents=True)
            settings = {"name": name, "implementation": runtime, "parameters": {"uri": "."}}
            (folder / name / "model-settings.json").write_text(json.dumps(settings))
        np.savez(folder / "rows.npz", X, y)
        subprocess.run([python, "-c", _FIT], cwd=folder, check=True)
        ports = {f"{name}_port": free_port() for name in ("http", "grpc", "metrics")}
        settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
        (folder / "settings.json").write_text(json.dumps(settings))
        self.url = f"http://127.0.0.1:{ports['http_port']}"
        super().__init__([command, "start", "."], folder / "log", OTEL_SDK_DISABLED="true")
        self.options["cwd"] = folder

    def wait(self) -> None:
        self.wait_for(*(f"/v2/models/{name}/ready" for name in RUNTIMES))

    def call(self, model: str, X: np.ndarray) -> Call:
        return Call(self.pid, f"{self.url}/v2/models/{model}/infer", inference_json(X))


def inference_json(X: np.ndarray) -> bytes:
    tensor = {"name": "X", "shape": X.shape, "datatype": "FP64", "data": X.ravel().tolist()}
    return json.dumps({"inputs": [tensor]}).encode()
