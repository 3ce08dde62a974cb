import re

import pytest

from service.server import serve
from service.settings import StartError
from tests.service.asking import outcome, submit
from tests.service.saboteur import RAISES
from tests.service.served import KEY, PREDICT_KEY

LIMITED = {"Authorization": f"Bearer {PREDICT_KEY}"}
ALLOWED = re.compile(
    r"post .*/(predict|infer|evaluate|solve|optimize|suggest)"
    r"|get (/v2.*|/health/.*|/metrics|/models|/models/\{id\}(/sensitivity)?)"
)


def test_every_route_is_either_a_question_or_forbidden(guarded):
    for path, operations in guarded.http.get("/openapi.json").json()["paths"].items():
        for method in operations:
            url = path.format(id="plane", name="plane", version=1)
            status = guarded.http.request(method, url, headers=LIMITED).status_code
            assert (status not in (401, 403)) == bool(ALLOWED.fullmatch(f"{method} {path}")), path
    assert guarded.http.get("/models/plane/anything-new", headers=LIMITED).status_code == 403
    body = {"model_id": "plane", "X": [[0.5, 0.5]]}
    assert guarded.http.post("/predict", json=body, headers=LIMITED).status_code == 200


def test_records_come_without_whatever_may_quote_rows(server, start_server):
    failed, ready = submit(server, seed=RAISES), server.train()
    assert "a bug" in outcome(server, failed)["error"]["detail"]
    http = start_server(server.data_dir, workers=0, api_key=KEY, predict_key=PREDICT_KEY).http
    assert http.get(f"/models/{ready['id']}", headers=LIMITED).json() == ready | {"report": None}
    for reply in (
        http.get(f"/models/{failed}", headers=LIMITED),
        http.get("/models?status=failed", headers=LIMITED),
        http.post("/predict", json={"model_id": failed, "X": [1]}, headers=LIMITED),
    ):
        assert "WMELM_API_KEY" in reply.text and "a bug" not in reply.text


@pytest.mark.parametrize("api_key", [None, PREDICT_KEY])
def test_it_needs_another_key_beside_it(api_key):
    with pytest.raises(StartError, match="WMELM_PREDICT_KEY"):
        serve(api_key=api_key, predict_key=PREDICT_KEY, port=0)
