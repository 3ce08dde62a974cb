"""The loaded models."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from benchmarks.launch import until
from tests.service.asking import predict
from tests.service.served import imported, metric, served


def test_the_cache_keeps_to_its_bytes_and_drops_the_least_recently_used(guarded, plane):
    a, b, c = (imported(guarded, plane.npz) for _ in range(3))
    loads = metric(guarded, "wmelm_model_loads_total")
    assert len({predict(guarded, each, [[0.5, 0.5]])[0] for each in (a, b, a, c, a, b)}) == 1
    assert metric(guarded, "wmelm_model_loads_total") == loads + 4
    assert metric(guarded, "wmelm_cached_models") == 2
    assert 0 < metric(guarded, "wmelm_cached_bytes") <= guarded.settings["cache_bytes"]


def test_a_server_loads_the_newest_models_before_it_is_asked(neighbour):
    assert until(lambda: metric(neighbour, "wmelm_cached_models"), seconds=60) <= 8


def test_requests_that_arrive_together_share_one_load(guarded, plane):
    model_id = imported(guarded, plane.npz)
    loads = metric(guarded, "wmelm_model_loads_total")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: predict(guarded, model_id, [[0.5, 0.5]]), range(8)))
    assert metric(guarded, "wmelm_model_loads_total") == loads + 1


def test_every_answer_during_swaps_comes_whole_from_the_version_that_it_names(server):
    lines = [served(server, list(range(20)), [slope * x for x in range(20)]) for slope in (1, 2)]
    slopes = {(previous := imported(server, lines[0].npz, name="swap")): 1}
    done = Event()

    def keep_asking():
        seen = set()
        while not done.is_set():
            reply = server.http.post("/predict", json={"model_id": "swap", "X": [10]})
            assert reply.status_code == 200, reply.text
            seen.add((reply.json()["model_id"], round(reply.json()["predictions"][0] / 10)))
        return seen

    with ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for turn in range(1, 16):
                newest = imported(server, lines[turn % 2].npz, name="swap")
                slopes[newest] = 1 + turn % 2
                server.http.post(f"/models/{previous}/pin").raise_for_status()
                server.http.delete(f"/models/{previous}").raise_for_status()
                previous = newest
        finally:
            done.set()
    seen = set().union(*(asker.result() for asker in askers))
    assert len(seen) > 2 and seen <= set(slopes.items())
