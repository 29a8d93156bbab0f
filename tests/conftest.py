"""Every test runs without a screen, and keeps its settings, logs and output away from the user's own."""

import gc
import os
from itertools import count

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Only pseudo-terminals can be listed or opened, here and in subprocesses, so a lab's real motors are never touched.
os.environ["POLARLAB_SERIAL_PORTS"] = "/dev/pts/*,/dev/ttys[0-9]*"
# Vendors' GenTL producers broadcast on the network and seize cameras. Subprocesses inherit this.
os.environ["POLARLAB_SIMULATOR_PRODUCERS_ONLY"] = "1"
os.environ.pop("GENICAM_GENTL64_PATH", None)
# Faults are patched into the producers, which needs them in this process. Tests of hosting ask for it.
os.environ["POLARLAB_PRODUCERS_IN_PROCESS"] = "1"
# Tests compare bit for bit. Those of the GPU ask for it.
os.environ["POLARLAB_DEVICE"] = "cpu"
if "PYTEST_XDIST_WORKER" in os.environ:
    # Every core has a worker, and these libraries' idle threads would spin on the others'.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")

HOME_NUMBERS = count()
SYNCING = {"test_writing.py", "test_recording.py"}


@pytest.fixture(autouse=True, scope="module")
def frozen_heap():
    """Each full collection would otherwise search every library and every collected test."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(request, monkeypatch):
    """Only a power cut could tell. The writers' own tests, and every subprocess, sync for real."""
    if request.path.name not in SYNCING:
        monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(autouse=True)
def polarlab_home(tmp_path_factory, monkeypatch):
    # `mktemp` would list all earlier folders to find a free number.
    (home := tmp_path_factory.getbasetemp() / "homes" / str(next(HOME_NUMBERS))).mkdir(0o700, parents=True)
    monkeypatch.setenv("POLARLAB_HOME", str(home))
    return home
