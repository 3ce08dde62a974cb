"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.service.served import KEY, LABELS, points


def connect(server):
    return triton.InferenceServerClient(f"127.0.0.1:{server.port}")


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client


def tensor(name, values, binary=True):
    given = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, binary_data=binary)


def test_health_and_metadata(client, plane, mixed):
    assert client.is_server_live() and client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.is_model_ready("plane") and client.is_model_ready("plane", "1")
    assert not client.is_model_ready("plane", "2") and not client.is_model_ready("nobody")
    about = client.get_model_metadata("plane")
    assert about["versions"] == ["1"]
    assert about["inputs"] == [{"name": "X", "datatype": "FP64", "shape": [-1, 2]}]
    inputs = client.get_model_metadata(mixed.id)["inputs"]
    assert [(i["name"], i["datatype"]) for i in inputs] == [("size", "FP64"), ("colour", "BYTES")]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("n_rows", [1, 3000])
def test_rows_as_one_tensor(client, plane, binary, dtype, n_rows):
    X = (2 * points(n_rows)).astype(dtype)
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("predictions", "outside")]
    result = client.infer("plane", [tensor("X", X, binary)], "1", outputs, request_id="r7")
    answer = plane.model.answer(X)
    assert_allclose(result.as_numpy("predictions"), answer.predictions, atol=1e-8)
    assert list(np.flatnonzero(result.as_numpy("outside"))) == list(answer.outside)
    assert result.get_response()["id"] == "r7"


def test_intervals_and_gradients_of_several_targets_from_a_compressed_request(client, pair):
    X = points(3)
    options = {"parameters": {"interval": 0.8, "gradient": True}}
    result = client.infer(
        pair.id, [tensor("X", X)], request_compression_algorithm="gzip", **options
    )
    answer = pair.model.answer(X, 0.8, True)
    for name in ("predictions", "lower", "upper", "gradients"):
        assert_allclose(result.as_numpy(name), getattr(answer, name), atol=1e-8)


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_for_each_column_with_text_in_and_out(client, mixed, sorter, binary):
    colours = tensor("colour", np.array(["red", "grün"], object), binary)
    result = client.infer(mixed.id, [colours, tensor("size", np.full((2, 1), 0.5), binary)])
    assert_allclose(result.as_numpy("predictions"), [5.5, 0.5], atol=0.1)
    result = client.infer(sorter.id, [tensor("X", np.arange(4) + 0.5, binary)])
    assert [label.decode() for label in result.as_numpy("predictions")] == LABELS
    assert result.as_numpy("probabilities").shape == (4, 4)


def test_the_key_guards_it(guarded):
    rows = [tensor("X", points(1))]
    with connect(guarded) as client:
        assert client.is_server_ready()
        with pytest.raises(InferenceServerException, match="API key"):
            client.infer("plane", rows)
        result = client.infer("plane", rows, headers={"Authorization": f"Bearer {KEY}"})
    assert result.as_numpy("predictions").shape == (1,)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": [2, 2]}, "it has 2 values"),
        ({"shape": [1, 3], "data": [1, 2, 3]}, "3 features"),
        ({"shape": [2, 2], "data": [[1], [2], [3], [4]]}, "other lengths"),
        ({"data": [1, "abc"]}, "is not FP64"),
        ({"data": [1, True]}, "is not FP64"),
        ({"name": ""}, "name"),
        ({"datatype": "FP128"}, "datatype"),
        ({"parameters": {"binary_data_size": 16}}, "it has 0 values"),
    ],
)
def test_errors_have_the_protocol_s_form(server, plane, change, cause):
    given = {"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [1, 2]} | change
    reply = server.http.post("/v2/models/plane/infer", json={"inputs": [given]})
    assert reply.status_code == 400 and list(reply.json()) == ["error"]
    assert cause in reply.json()["error"]


@pytest.mark.parametrize("number", ["1e999", "NaN"])
def test_json_numbers_must_be_finite(server, plane, number):
    body = '{"inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [1, %s]}]}'
    assert server.http.post("/v2/models/plane/infer", content=body % number).status_code == 400
