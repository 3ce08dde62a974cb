"""The service keeps to its OpenAPI document, and the document's examples run."""

import subprocess
import sys
from pathlib import Path

from tests.service.asking import WAIT
from tests.service.served import KEY, imported

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,"
CHECKS += "response_headers_conformance,response_schema_conformance"


def examples(operation):
    content = operation["requestBody"]["content"]["application/json"]
    named = [example["value"] for example in content.get("examples", {}).values()]
    return named or [content["example"]]


def test_the_examples_run_on_the_model_that_the_first_one_trains(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    server.http.delete("/models/probe")
    server.http.post("/train", params=WAIT, json=examples(paths["/train"]["post"])[0])
    for path in [path for path in paths if path.endswith(("/predict", "/infer"))]:
        for example in examples(paths[path]["post"]):
            reply = server.http.post(path.format(name="probe", version=1), json=example)
            assert reply.status_code == 200, reply.text


def test_operations_have_distinct_ids(server):
    """/docs calls the wrong one of two that share an id."""
    paths = server.http.get("/openapi.json").json()["paths"].values()
    ids = [operation["operationId"] for path in paths for operation in path.values()]
    assert len(set(ids)) == len(ids)


def test_schemathesis_finds_no_crash_and_no_undocumented_reply(guarded, server, plane, tmp_path):
    """The server has no workers, so nothing may wait for a job."""
    npz = server.http.get(f"/models/{server.train()['id']}/export").content
    imported(guarded, npz, name="probe")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    words = [Path(sys.executable).with_name("schemathesis"), "run", f"{guarded.url}/openapi.json"]
    words += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--seed", "1"]
    words += ["--phases", "examples,fuzzing", "--max-examples", "4", "--no-shrink"]
    words += ["--suppress-health-check", "all", "--request-timeout", "60"]
    words += ["--exclude-path", "/health/training"]  # rightly a 503 without workers
    run = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    imported(guarded, plane.npz, name="plane")  # it may have been deleted
    assert run.returncode == 0, run.stdout[-6000:]
