"""The questions and the exports to a device, against the library's answers for the same model."""

import json

import pytest

from tests.service.served import problem
from wmelm_core.export.device import export
from wmelm_core.queries.optimize import optimize
from wmelm_core.queries.sensitivity import sensitivity
from wmelm_core.queries.suggest import suggest


def ask(server, served, question, **body):
    """With no Content-Type, as curl users often send it."""
    return server.http.post(f"/models/{served.id}/{question}", content=json.dumps(body))


def test_solve_gives_null_and_a_warning_where_nothing_gives_the_reading(server, mixed):
    found = ask(server, mixed, "solve", y=[5.5, 99], vary="size", at={"colour": "red"}).json()
    assert found["values"] == [pytest.approx(0.5, abs=0.01), None]
    assert found["lower"][0] <= found["values"][0] <= found["upper"][0]
    assert found["model_id"] == mixed.id and "y[1] = 99" in found["warnings"][0]


def test_the_other_questions_answer_as_the_library_does(server, mixed):
    about, bounds = {"model_id": mixed.id}, {"size": [0.2, 0.6]}
    best = ask(server, mixed, "optimize", goal="max", bounds=bounds).json()
    assert best == about | vars(optimize(mixed.model, "max", bounds))
    assert best["x"] == {"size": 0.6, "colour": "red"}
    runs = server.http.post(f"/models/{mixed.id}/suggest").json()
    assert runs == about | vars(suggest(mixed.model))
    query = {"bounds": json.dumps(bounds)}
    ranked = server.http.get(f"/models/{mixed.id}/sensitivity", params=query).json()
    assert ranked == about | vars(sensitivity(mixed.model, bounds))


def test_impossible_questions_get_a_problem(server, plane, pair, sorter):
    assert problem(ask(server, plane, "solve", y=[1], vary="c"), 422, "'c'") == "unknown_column"
    assert problem(ask(server, plane, "optimize", bounds={"a": [1, 0]}), 422) == "empty_bounds"
    assert problem(ask(server, sorter, "optimize"), 422) == "not_for_classifiers"
    problem(ask(server, plane, "solve", vary="a"), 422, "y: Field required")
    problem(ask(server, plane, "optimize", goals="max"), 422, "goals: there is no such field")
    problem(ask(server, plane, "optimize", at={"a": {"b": [1]}}), 422, "at gives 'a'")
    problem(ask(server, plane, "suggest", n=101), 422, "100")
    problem(ask(server, pair, "suggest"), 422, "'p', 'q'")
    problem(ask(server, plane, "solve", y=[0.123456789] * 100_000), 413, "bytes")
    problem(server.http.post(f"/models/{plane.id}/solve", content="y=1"), 422, "Invalid JSON")
    problem(server.http.get(f"/models/{plane.id}/sensitivity?at=a"), 422, "at: Invalid JSON")


def test_a_header_and_a_table_are_exported(server, plane):
    url = f"/models/{plane.id}/export"
    header = server.http.get(url, params={"format": "c", "tolerance": 0.1, "precision": "single"})
    assert header.text == export(plane.model, "c", 0.1, "single", "plane")
    assert header.headers["Content-Disposition"].endswith('.h"')
    table = server.http.get(url, params={"format": "csv", "at": '{"b": 0.5}'})
    assert table.text == export(plane.model, "csv", at={"b": 0.5})
    assert table.headers["Content-Type"].startswith("text/csv")
    assert problem(server.http.get(f"{url}?format=c&tolerance=1e-30"), 422) == "tolerance_not_met"
    problem(server.http.get(f"{url}?format=onnx&tolerance=1"), 422, "only for format=c")
