import socket
import sys
import time
from dataclasses import replace
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, LocalCluster

from polarlab.app.cli.main import main
from polarlab.app.workflows.batch import ExportSettings, cluster, plan_batch, run_batch
from polarlab.app.workflows.calibration.simulation import quick_camera
from polarlab.processing.calibration import fit_dark
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from support.clips import write_clip


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
    ) as local:
        yield local.scheduler_address


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.tif", 8, noise=50)


def test_a_calibration_reaches_the_workers(address, tmp_path):
    camera = quick_camera(32, 32)
    frame = camera.capture()
    camera.light.show("cap")
    calibration = fit_dark([camera.capture()])
    calibration.save(tmp_path / "dark.npz")
    write_raw_tiff(tmp_path / "a.tif", frame)
    options = ["--method", "bilinear", "--calibration", str(tmp_path / "dark.npz"), "--scheduler", address]
    assert main(["convert", str(tmp_path / "a.tif"), "-o", str(tmp_path / "out"), *options]) == 0
    assert read_provenance(tmp_path / "out/a.npz").calibration == calibration.name
    with np.load(tmp_path / "out/a.npz") as arrays:
        assert np.allclose(arrays["channels"], demosaic(calibration.apply(frame), method="bilinear").channels)


def fails_in_one_line(clip, address, capsys):
    assert main(["convert", str(clip), "-o", str(clip.parent / "out"), "--scheduler", address]) == 1
    assert not (clip.parent / "out").exists()
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_results_are_identical_with_a_model_that_workers_cannot_open(address, clip, tmp_path):
    shipped, path = load_model().priors[1], tmp_path / "own.npz"
    Model("own", {1: replace(shipped, covariance=shipped.covariance * 4)}).save(path)
    settings = ExportSettings(model=path)
    here, there = (plan_batch([clip], tmp_path / name, settings) for name in ("here", "there"))
    path.unlink()
    for report in (run_batch(here), run_batch(there, scheduler=address)):
        assert [each.status for each in report.outcomes].count("written") == 1
    for index in range(8):
        name = Path(f"clip/clip-{index:06d}.npz")
        with np.load(here.folder / name) as ours, np.load(there.folder / name) as theirs:
            assert ours.files == theirs.files
            for key in ours.files:
                np.testing.assert_array_equal(ours[key], theirs[key])
    assert read_provenance(there.folder / name).settings["model"] == "own"


def test_work_in_flight_is_bounded_and_cancelling_withdraws_it(address, clip, tmp_path, monkeypatch):
    submitted, submit, cancel = [], cluster.Cluster.submit, Event()
    monkeypatch.setattr(cluster.Cluster, "submit", lambda *given: submitted.append(1) or submit(*given))
    plan = plan_batch([clip], tmp_path / "out", ExportSettings(method="bilinear"))
    report = run_batch(plan, scheduler=address, progress=lambda _: cancel.set(), cancel=cancel)
    assert (report.cancelled, report.outcomes[0].files, len(submitted)) == (True, 1, 3)
    with Client(address, set_as_default=False) as client:
        deadline_s = time.monotonic() + 60
        while any(client.processing().values()) or any(client.has_what().values()):
            assert time.monotonic() < deadline_s
            time.sleep(0.05)


def test_workers_of_another_version(address, clip, capsys, monkeypatch):
    start = cluster.Cluster._require_our_version

    def as_an_older_client(self):
        self._version = "0.0.1"
        start(self)

    monkeypatch.setattr(cluster.Cluster, "_require_our_version", as_an_older_client)
    assert "Install 0.0.1 on every worker" in fails_in_one_line(clip, address, capsys)


def test_a_worker_that_joins_late_checks_its_own_version(monkeypatch):
    monkeypatch.setattr(cluster, "metadata", SimpleNamespace(version=lambda _: "9"))
    assert "has Polarlab 9" in str(cluster._solve("1", "batch", None, None))


def test_an_unreachable_scheduler(clip, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "ANSWER_DEADLINE_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in fails_in_one_line(clip, f"127.0.0.1:{deaf.getsockname()[1]}", capsys)


def test_a_missing_extra(address, clip, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "distributed", None)
        assert 'pip install "distributed>=' in fails_in_one_line(clip, address, capsys)
