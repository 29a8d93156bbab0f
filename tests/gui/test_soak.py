"""The short form of benchmarks/soak. It has a process of its own, since it counts every thread and open file."""

import importlib
import logging
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import qWarning

from polarlab.app.workflows.live.saving.snapshot import save_raw
from polarlab.processing import InputError, RawFrame

BENCHMARKS = Path(__file__).parents[2] / "benchmarks" / "soak"


def soak(*options):
    command = [sys.executable, BENCHMARKS / "__main__.py", "--short", *options]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture
def watching(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("soak_watch")


# The soak's own watchdog ends a hang, and says where it was.
@pytest.mark.timeout(1200)
def test_every_move_and_device_fault_and_a_random_walk_are_survived():
    report = soak("--exits", "--walk", "120")
    assert re.search(r"random walk\n( +\d+  \w+\n){8}", report)
    assert "recordings verified" in report
    assert "does not answer" in report


@pytest.mark.timeout(1200)
def test_closing_during_each_long_job_leaves_only_whole_files():
    assert soak("--minutes", "0", "--walk", "0").count("closed in") >= 19


def test_the_soak_hears_unexpected_faults_and_no_others(qapp, watching):
    watch = watching.Watch()
    with watch.listening():
        logging.getLogger("polarlab").error("Refused", exc_info=InputError("Choose another file."))
        qWarning("This plugin does not support raise()")
        assert not watch.faults
        logging.getLogger("polarlab").error("Failed", exc_info=KeyError("frame"))
        qWarning("Timers cannot be stopped from another thread")
        (thread := threading.Thread(target=lambda: 1 / 0)).start()
        thread.join()
    assert len(watch.faults) == 3


def test_the_soak_sees_leftovers_and_damage(watching, tmp_path):
    folder, before, release = tmp_path.resolve(), threading.enumerate(), threading.Event()
    snapshot = save_raw(RawFrame.from_array(np.zeros((8, 8), np.uint8), "mono"), folder)
    np.savez(folder / "products.npz", s0=np.ones(99))
    assert not watching.damage_in(folder)
    threading.Thread(target=release.wait, name="stray").start()
    with snapshot.open("rb"):
        left = watching.leftovers(folder, before)
    release.set()
    assert {"the thread stray", f"the open file {snapshot}"} <= set(left)
    for path in list(folder.iterdir()):
        path.write_bytes(path.read_bytes()[:-30])
    (folder / ".partial-1.json").write_text("{}")
    assert len(watching.damage_in(folder)) == 3


@pytest.mark.parametrize(
    ("series_mb", "passes"),
    [
        ([500, 990, 1000, 1010, 1200, 1040, 1300, 1030], True),
        ([500, 990, 1000, 1010, 1030, 1045, 1051, 1060], False),
    ],
)
def test_memory_is_judged_from_the_end_of_the_warm_up(watching, series_mb, passes):
    memory, watch = importlib.import_module("soak_memory"), watching.Watch()
    memory.judge([memory.Checkpoint(0, mb, 0, 0, 20, 9, 0) for mb in series_mb], watch)
    assert (not watch.faults) == passes
