import sys
from concurrent.futures import ThreadPoolExecutor

from service.jobs.warming import fill_cache


def compiler(runs, exit_code=0):
    script = f"open({str(runs)!r}, 'a').write('.'); raise SystemExit({exit_code})"
    return [sys.executable, "-S", "-c", script]


def test_workers_that_start_together_compile_once(tmp_path):
    stamp, runs = tmp_path / "stamp", tmp_path / "runs"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill_cache, [stamp] * 4, [compiler(runs)] * 4))
    assert runs.read_text() == "."


def test_a_compilation_that_was_cut_short_or_is_of_other_source_is_done_again(tmp_path):
    stamp, runs = tmp_path / "stamp", tmp_path / "runs"
    stamp.write_text("an earlier version")
    for exit_code in (1, 0, 0):
        fill_cache(stamp, compiler(runs, exit_code))
    assert runs.read_text() == ".."
