"""Each example runs, and what it prints bears out what it says."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs an example, and returns the figures of its `Label: figure` lines."""
    monkeypatch.chdir(tmp_path)

    def figures(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        found = re.findall(r"^(.+): ([\d.]+)", capsys.readouterr().out, re.MULTILINE)
        return {label: float(figure) for label, figure in found}

    return figures


def test_the_calibration_holds_its_checks_and_reaches_the_device(run):
    figures = run("sensor_calibration.py")
    assert figures["Checks within their intervals"] > 0.8
    assert figures["RMSE of the device's fit"] < 0.3
    assert "pressure_predict(const double *x)" in Path("pressure.h").read_text()
    assert "\nvolts,kPa\n" in Path("pressure_25C.csv").read_text()


def test_the_surface_is_closer_than_one_sounding(run, server, monkeypatch):
    monkeypatch.setenv("WMELM_URL", server.url)
    assert run("scattered_surface.py")["Median error on the grid"] < 0.3
    assert Path("seabed.png").read_bytes().startswith(b"\x89PNG")
    assert len(Path("seabed.csv").read_text().splitlines()) == 1 + 50 * 30


def test_the_surrogate_learns_from_its_own_runs_and_finds_the_launch_speed(run):
    figures = run("simulation_surrogate.py")
    assert figures["RMSE after 70 runs"] < figures["RMSE after 30 runs"] / 2
    assert figures["Predicted range"] == pytest.approx(figures["Simulated range"], abs=1)
    assert figures["Simulated range at that speed"] == pytest.approx(60, abs=1)


def test_the_furnace_table_is_what_its_generator_writes(tmp_path):
    runpy.run_path(str(EXAMPLES / "make_furnace.py"))["write"](tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == (EXAMPLES / "furnace.csv").read_text()


def test_the_sales_forecast_is_as_good_as_it_says_and_knows_christmas(run):
    figures = run("sales_forecast.py")
    reported, real = figures["RMSE in the backtest"], figures["RMSE in the last quarter"]
    assert reported == pytest.approx(real, rel=0.25)
    assert 0.8 < figures["Days within their intervals"] < 0.97
    assert figures["Forecast for the station on Christmas Day"] < 250
