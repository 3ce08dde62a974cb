"""Export and import."""

import io
import pickle
import zipfile

import joblib
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor

from tests.service.asking import predict
from tests.service.served import LABELS, imported, points, problem, written
from wmelm_core.model.saving import MAX_BYTES


def export(server, reference, format):
    return server.http.get(f"/models/{reference}/export", params={"format": format})


def test_an_imported_model_is_the_next_version_and_answers_the_same(server, mixed):
    rows = [[0.3, "red"], [0.6, "grün"]]
    imported(server, mixed.npz, name="copy é")
    reply = server.http.post("/models/import", params={"name": "copy é"}, content=mixed.npz)
    assert (reply.json()["version"], reply.json()["features"]) == (2, ["size", "colour"])
    assert predict(server, "copy é", rows) == predict(server, mixed.id, rows)
    disposition = export(server, "copy é", "npz").headers["Content-Disposition"]
    assert disposition == "attachment; filename*=UTF-8''copy%20%C3%A9-v2.npz"


def test_joblib_loads_into_an_estimator(server, pair, sorter):
    regressor, classifier = (
        joblib.load(io.BytesIO(export(server, model.id, "joblib").content))
        for model in (pair, sorter)
    )
    assert is_regressor(regressor) and is_classifier(classifier)
    assert_allclose(regressor.predict(points(3)), predict(server, pair.id, points(3).tolist()))
    assert list(classifier.predict([[0.5], [3.5]])) == [LABELS[0], LABELS[3]]


def test_onnx_gives_the_server_s_predictions(server, plane):
    session = onnxruntime.InferenceSession(export(server, "plane", "onnx").content)
    (found,) = session.run(["predictions"], {"X": points(3)})
    assert_allclose(found, predict(server, "plane", points(3).tolist()), atol=1e-6)


def test_an_unknown_format_or_model_is_refused(server, plane):
    problem(export(server, "plane", "pickle"), 422, "npz")
    problem(export(server, "nobody", "npz"), 404)


class Tripwire:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_faulty_upload_is_refused_and_never_unpickled(server, plane, tmp_path):
    wire = Tripwire(tmp_path / "tripped")
    arrays = dict(np.load(io.BytesIO(plane.npz)))
    uploads = [
        pickle.dumps(wire),
        written(np.savez, **arrays | {"array_1": np.array([wire])}),
        written(np.savez, **arrays | {"array_1": np.zeros((3, 3, 3))}),
        written(np.savez, X=points(3)),
        plane.npz[: len(plane.npz) // 2],
        export(server, "plane", "joblib").content,
    ]
    for upload in uploads:
        reply = server.http.post("/models/import?name=faulty", files={"file": upload})
        assert problem(reply, 422) == "invalid_model_file"
    assert not wire.path.exists()
    problem(server.http.get("/models/faulty"), 404)


def test_an_upload_that_unpacks_past_the_limit_is_refused(server):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.npy", b"")
        archive.infolist()[0].file_size = MAX_BYTES + 1
    problem(server.http.post("/models/import", content=file.getvalue()), 413, "limit")


@pytest.mark.parametrize("fields", [{"name": "../up"}, {"nome": "x"}])
def test_the_fields_of_an_import_are_checked(server, plane, fields):
    reply = server.http.post("/models/import", files={"file": plane.npz}, data=fields)
    problem(reply, 422, *fields)
