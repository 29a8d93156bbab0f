"""What the first frame must not wait for. benchmarks/first_frame.py times it."""

import gc
import json
import subprocess
import sys

import pytest

from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.workflows.runtime.memory import frozen_from_gc
from polarlab.app.workflows.runtime.places import settings_folder
from polarlab.processing.files.inputs import ImportPreset
from support.window import write_mosaic


def test_the_window_imports_no_library_that_its_first_frame_can_do_without():
    listing = "import sys, polarlab.app.gui.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], check=True, timeout=120, capture_output=True, text=True)
    slow = {"torch", "onnxruntime", "matplotlib", "av", "scipy.fft", "scipy.io", "scipy.optimize", "scipy.special"}
    assert "polarlab.app.gui.shell.window" in loaded.stdout.split()
    assert not slow & set(loaded.stdout.split())


def test_the_first_picture_comes_before_the_probe_and_the_loupe(idle):
    states = []
    idle.press("L")
    idle.window.services.feed.arrived.connect(lambda state, _: states.append(state))
    idle.live.sources.open_remembered()
    idle.wait_until_filled()
    first = next(state for state in states if state.tiles)
    assert (first.probe, first.loupe) == (None, None)
    assert states[-1].probe is not None
    assert states[-1].loupe is not None


def test_a_loupe_that_has_not_been_asked_for_reports_no_fault(operator):
    operator.open_loupe()
    pane, notices = operator.live.panels.loupe.pane, set()
    operator.window.services.feed.arrived.connect(lambda *_: notices.add(pane.notice))
    operator.press("Alt+4")
    operator.wait(lambda: operator.state.settled and not operator.state.tiles and operator.state.loupe is None)
    operator.press("Alt+1")
    operator.wait_until_filled()
    assert notices == {"Starting. A method's first run takes longer."}


def test_a_workspace_that_is_built_late_finds_the_open_file(idle, tmp_path):
    idle.live.sources.open_paths([write_mosaic(tmp_path / "still.png")], ImportPreset(layout="imx250mzr"))
    idle.wait_until_filled()
    assert idle.window.findChildren(Workspace) == [idle.live]
    idle.press("Alt+3")
    measure = idle.window.workspace(MeasureWorkspace)
    idle.wait(lambda: measure.is_filled and measure.answer.frame is not None)
    assert measure.source_box.currentText() == "still.png"


def test_a_workspace_that_is_never_shown_keeps_its_settings(launch):
    path = settings_folder() / "window.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"version": 1, "library": {"folder": "elsewhere"}}), "utf-8")
    launch(source=False).window.shut_down()
    saved = json.loads(path.read_bytes())
    assert "live" in saved
    assert saved["library"] == {"folder": "elsewhere"}


def test_the_collector_runs_again_after_a_failed_start():
    with pytest.raises(ZeroDivisionError), frozen_from_gc():
        _ = 1 / gc.isenabled()
    gc.unfreeze()
    assert gc.isenabled()
