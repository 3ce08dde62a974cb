import os
import subprocess
import sys

import pytest

CALLER = """
from callee import scaled
from wmelm_core.numerics.compiled import kernel

@kernel
def outer(x):
    return scaled(x) + 1

print(outer(1.0), sum(outer.stats.cache_hits.values()))
"""
CALLEE = """
from wmelm_core.numerics.compiled import inlined
FACTOR = {factor}

@inlined
def scaled(x):
    return x {operator} FACTOR
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(factor=2.0, operator="*", folder=tmp_path / "kernels", start=""):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor, operator=operator))
        path = os.pathsep.join([str(tmp_path), *sys.path])
        env = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": path}
        command = [sys.executable, "-B", "-c", f"{start}import caller"]
        return subprocess.run(command, env=env, capture_output=True, check=True).stdout.split()

    return run


def test_a_kernel_is_reused_until_code_in_another_file_changes(run):
    assert run() == [b"3.0", b"0"]
    assert run() == [b"3.0", b"1"]
    assert run(factor=5.0) == [b"6.0", b"0"]
    assert run(factor=5.0, operator="+") == [b"7.0", b"0"]


def test_kernels_load_and_compile_where_nothing_can_be_written(run):
    # The tests may run as root, whom file modes do not stop.
    read_only = "import tempfile, os; tempfile.mkdtemp = lambda *a, **k: os.rmdir('/'); "
    run()
    assert run(start=read_only) == [b"3.0", b"1"]
    for _ in range(2):
        assert run(factor=7.0, start=read_only) == [b"8.0", b"0"]
