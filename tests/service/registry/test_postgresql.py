"""The service on PostgreSQL as people run it: behind PgBouncer, and in old encodings."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from benchmarks import backends
from service.parts import Parts
from service.problems import Problem
from service.registry.saved import Saved
from service.settings import Settings
from tests.service.asking import line, slope
from tests.service.conftest import require

pytestmark = pytest.mark.xdist_group("postgresql")


@pytest.fixture(scope="module")
def pooled():
    """Makes a database in the given encoding, and returns its URL through PgBouncer."""
    require("postgres", "pgbouncer")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        with backends.Postgres(folder) as database, backends.PgBouncer(folder, database) as pool:

            def create(encoding):
                database.create(encoding.lower(), encoding)
                return pool.url.removesuffix("postgres") + encoding.lower()

            yield create


def test_a_sql_ascii_database_behind_transaction_pooling(pooled, start_server):
    server = start_server(database_url=(url := pooled("SQL_ASCII")))
    server.train(**line(3), name="четыре", feature_names=["温度"])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(server.http.get, ["/models/четыре", "/models"] * 60))
    assert {reply.status_code for reply in replies} == {200}
    assert (replies[0].json()["name"], replies[0].json()["features"]) == ("четыре", ["温度"])
    assert slope(server, "четыре") == 3
    with psycopg.connect(url, client_encoding="utf8") as other_client:
        setting = other_client.execute("SHOW idle_in_transaction_session_timeout")
        assert setting.fetchone() == ("0",)


def test_text_that_the_encoding_lacks_is_refused_with_the_reason(pooled, tmp_path):
    parts = Parts(Settings(data_dir=tmp_path, database_url=pooled("LATIN1")))
    try:
        assert parts.registry.add_ready(Saved(b"", {}, {}), "café").name == "café"
        with pytest.raises(Problem, match="encoding"):
            parts.registry.add_ready(Saved(b"", {}, {}), "温度")
    finally:
        parts.close()
