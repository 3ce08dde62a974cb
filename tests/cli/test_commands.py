"""The command line against a real service: in this process, unless being a process matters."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.launch import free_port
from wmelm_cli.main import main

WMELM = [sys.executable, "-m", "wmelm_cli"]
ESCAPE = "\x1b[2J"


@pytest.fixture(scope="module")
def wmelm(server):
    def run(*words, status=0, **options):
        runner = CliRunner(env={"WMELM_URL": server.url})
        result = runner.invoke(
            main, list(map(str, words)), catch_exceptions=False, color=True, **options
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "pump.csv"
    a, b = np.random.default_rng(0).uniform(size=(2, 80))
    columns = np.c_[a, b, np.full(80, 7), 10 * a + b]
    np.savetxt(path, columns, delimiter=",", header=f"a,b,same{ESCAPE},power", comments="")
    return path


@pytest.fixture(scope="module")
def trained(wmelm, table):
    return wmelm("train", table, "--target", "power", "--name", "cli-pump", "--algorithm", "elm")


def test_train_waits_and_describes_the_model_in_plain_text(trained):
    lines = {line[:9].strip(): line[9:].strip() for line in trained.stdout.splitlines()}
    assert (lines["name"], lines["status"], lines["inputs"]) == ("cli-pump@1", "ready", "a, b")
    assert "rmse" in lines["held-out"] and lines["left out"].startswith("same")
    assert "r2 " in lines["baseline"] and lines["tested on"] == "80 held-out rows"
    assert ESCAPE not in trained.output and not trained.stderr


def test_warnings_about_a_model_and_its_answers_go_once_to_standard_error(wmelm):
    rows = "".join(f"{'ab'[i % 2]},{0.03 * i},{i}\n" for i in range(40))
    for options in ([], ["--json"]):
        words = ("train", "-", "-t", "y", "-n", "cli-leak", "--algorithm", "elm", *options)
        [line] = wmelm(*words, input=f"site,fee,y\n{rows}").stderr.splitlines()
        assert line.startswith("Warning: The input 'fee'")
        asked = wmelm("predict", "cli-leak", "-", *options, input="site,fee\nz,0.5\n")
        assert asked.stderr.count("Warning: Column 'site' has 'z'") == 1


def test_predict_writes_csv_and_keeps_warnings_out_of_it(wmelm, trained):
    result = wmelm("predict", "cli-pump", "-", "--interval", 0.9, input="b,a\n0.9,0.1\n9,9\n")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert list(rows[0]) == ["prediction", "lower", "upper", "outside"]
    assert float(rows[0]["prediction"]) == pytest.approx(1.9, abs=0.05)
    assert "1 row outside the training data" in result.stderr


def test_a_models_life(wmelm, table, tmp_path, monkeypatch):
    def document(*words):
        return json.loads(wmelm(*words, "--json").stdout)

    monkeypatch.chdir(tmp_path)
    options = ("-t", "power", "-f", "b,a", "-n", "cli-life", "--algorithm", "elm")
    first = document("train", table, *options, "-p", "time_limit=200", "--no-wait")
    shown = document("show", first["id"], "--wait")
    assert (shown["features"], shown["params"]["time_limit"]) == (["b", "a"], 200)
    assert document("update", "cli-life", table)["version"] == 2
    assert document("pin", "cli-life@1")["pinned"]
    assert "ready, pinned" in wmelm("models", "--name", "cli-life").stdout.splitlines()[2]
    assert document("unpin", "cli-life")["version"] == 2

    wmelm("export", "cli-life")
    assert document("import", "cli-life.npz", "-n", "cli-life")["version"] == 3
    wmelm("predict", "cli-life", table, "-o", "out.npy")
    assert np.load("out.npy").tolist() == document("predict", "cli-life@2", table)["predictions"]
    wmelm("plot", "cli-life", "-o", "fit.json")
    assert json.loads(Path("fit.json").read_text())["title"]["text"] == "power over b and a"
    wmelm("delete", "cli-life")
    assert document("models", "--name", "cli-life") == []


def test_show_describes_a_model_that_came_from_no_file(wmelm, server):
    X = np.arange(9.0)[:, None]
    assert "ready" in wmelm("show", server.train(X, 2 * X[:, 0])["id"]).stdout


def test_preview_shows_how_a_file_is_read(wmelm):
    codes = ("--missing-values", "-200", "--missing-values", "ND")
    result = wmelm("preview", "-", *codes, input="a;b\n1,5;-200\n2,5;3\n")
    assert result.stdout.splitlines()[-2].split() == ["a", "number", "0", "1.5,", "2.5"]
    assert result.stdout.splitlines()[-1].split()[:3] == ["b", "number", "1"]


def test_each_kind_of_error_is_one_line_with_its_own_exit_code(wmelm, table, trained, monkeypatch):
    monkeypatch.setattr("wmelm_client.exchange.FIRST_PAUSE", 0)
    for status, cause, words in [
        (2, "no/such", ["export", "cli-pump", "-o", "no/such/folder.npz"]),
        (2, "parquet", ["predict", "cli-pump", table, "-o", "out.doc"]),
        (2, "would replace", ["predict", "cli-pump", table, "-o", table]),
        (3, "'power'", ["train", table, "--target", "powder"]),
        (4, "cli-nothing", ["show", "cli-nothing"]),
        (5, "ready", ["cancel", "cli-pump"]),
        (7, "wmelm serve", ["--url", f"127.0.0.1:{free_port()}", "models"]),
    ]:
        result = wmelm(*words, status=status)
        [line] = result.stderr.splitlines()
        assert line.startswith("Error: ") and cause in line and not result.stdout
    assert len(wmelm("train", "absent.csv", "-t", "y", status=2).stderr.splitlines()) == 1


def test_help_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "wmelm_cli", "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "predict" in result.stdout and "click" in imported
    assert not imported & {"numpy", "httpx", "service"}


def test_a_terminal_gets_progress_bars(server, table):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    start = "from wmelm_cli import main, printing; printing.SLOW_UPLOAD = 1; main.main()"
    words = ["train", table, "-t", "power", "--algorithm", "elm", "--json", "--url", server.url]
    stdout = subprocess.check_output([sys.executable, "-c", start, *words], stderr=terminal)
    assert re.search(rb"sending .* 100%.*\n.*ready .* 100%", os.read(screen, 1 << 16))
    assert json.loads(stdout)["n_rows"] == 80
    os.close(screen), os.close(terminal)


def test_a_reader_that_stops_early_causes_no_noise(server, table, trained):
    words = ["predict", "cli-pump", table, "--url", server.url]
    with subprocess.Popen(WMELM + words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert not process.stderr.read()


def test_train_takes_a_column_of_groups(wmelm):
    rows = "run,x,y\n" + "".join(f"{row % 4},{row},{2 * row}\n" for row in range(24))
    options = "--target", "y", "--groups", "run", "--algorithm", "elm", "--json"
    model = json.loads(wmelm("train", "-", *options, input=rows).stdout)
    assert model["features"] == ["x"] and model["report"]["validation"]["groups"] == 4


def test_predict_gives_a_narrower_band_for_the_curve_itself(wmelm, trained):
    def width(*options):
        result = wmelm("predict", "cli-pump", "-", *options, input="b,a\n0.5,0.5\n")
        row = next(csv.DictReader(result.stdout.splitlines()))
        return float(row["upper"]) - float(row["lower"])

    assert 0 < width("--interval-kind", "confidence") < width("--interval", 0.9)


def test_a_version_is_held_back_and_evaluated(wmelm, table):
    words = "train", table, "-t", "power", "-n", "staged", "--algorithm", "elm"
    wmelm(*words)
    held = wmelm(*words, "-f", "b", "--promote", "if_better")
    assert "not promoted" in held.stdout and "other inputs" in held.stderr
    assert re.search(r"rows +80\n(.*\n)*baseline +rmse", wmelm("evaluate", "staged", table).stdout)
    scores = [wmelm("evaluate", m, table, "--json").stdout for m in ("staged", "staged@2")]
    assert [json.loads(text)["metrics"]["r2"] > 0.9 for text in scores] == [True, False]


def test_questions_print_tables_or_json_and_warn_apart(wmelm, trained):
    solved = wmelm("solve", "cli-pump", 5.5, -3, "--at", "b=0.5")
    assert solved.stdout.split()[:4] == ["reading", "a", "lower", "upper"]
    assert solved.stdout.split()[-4:] == ["-3", "-", "-", "-"] and "y[1] = -3" in solved.stderr
    found = json.loads(wmelm("solve", "cli-pump", 5.5, 99, "--at", "b=0.5", "--json").stdout)
    assert found["values"] == [pytest.approx(0.5, abs=0.01), None]
    best = wmelm("optimize", "cli-pump", "--goal", "max", "--bounds", "a=,0.5", "--at", "b=0.25")
    assert best.stdout.split()[:5] == ["a", "0.5", "b", "0.25", "prediction"]
    runs = wmelm("suggest", "cli-pump", "-n", 3).stdout
    assert len(wmelm("predict", "cli-pump", "-", input=runs).stdout.splitlines()) == 4
    assert wmelm("sensitivity", "cli-pump").stdout.split()[3::3] == ["a", "b"]
    assert "write INPUT=VALUE" in wmelm("optimize", "cli-pump", "--at", "b", status=2).stderr


def test_export_writes_a_header_named_after_the_model(wmelm, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wmelm("export", "cli-pump", "--format", "c", "--tolerance", 0.1)
    assert "double cli_pump_predict(const double *x)" in Path("cli-pump.h").read_text()
