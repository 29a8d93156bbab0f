"""Every test runs without a screen, and keeps its settings, logs and output away from the user's own."""

import os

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


@pytest.fixture(autouse=True)
def polarlab_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("POLARLAB_HOME", str(home))
    return home
