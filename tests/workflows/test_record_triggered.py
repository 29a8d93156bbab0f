"""Recording and capturing on the simulated camera's pulses."""

from pathlib import Path

import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.record import recorder, run
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.drivers.simulated import camera as simulated
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing.files.plan import Plan
from polarlab.processing.files.recording.reader import Recording

RECORD = ["record", "--camera", "sim-mono", "--region", "0,0,16,16", "--frames", "3"]


def test_the_pulses_set_the_pace_and_the_file_names_the_lines(tmp_path):
    assert main([*RECORD, "--trigger", "0", "--strobe", "line1:Inverted", "-o", str(tmp_path / "run.tif")]) == 0
    with Recording(tmp_path / "run.tif") as recording:
        camera, first, last = recording.header.camera, recording[0], recording[2]
    assert (camera.frame_rate_hz, camera.state) == (None, {"Trigger": "Line0", "Strobe": "Line1:inverted"})
    assert last.time_s - first.time_s == pytest.approx(0.1 * (last.frame_id - first.frame_id), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--trigger", "Line1"], "Use Line0, Line0:falling"),
        (["--trigger", "2", "--strobe", "2"], "both trigger and strobe"),
        (["--trigger", "0", "--frame-rate", "5"], "pace from the pulses"),
    ],
)
def test_lines_that_cannot_work_are_refused(tmp_path, capsys, options, cause):
    assert main([*RECORD, *options, "-o", str(tmp_path / "run.tif")]) != 0
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_timed_recording_is_complete_when_the_pulses_cease(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SILENCE_S", 0.01)
    monkeypatch.setattr(recorder, "_DELIVERY_S", 0.05)
    camera, lines = SimulatedCamera("mono", 16, 16), []
    run.set_up_camera(camera, trigger="Line0")
    next_frame = camera.next_frame

    def once(timeout_s):
        if (frame := next_frame(timeout_s)) is not None:
            run.set_up_camera(camera, trigger="Line2")
        return frame

    camera.next_frame = once
    status = run.record_frames(
        camera, tmp_path / "run.tif", RecordingPlan(duration_s=0.3), watch=lambda now: lines.append(now.awaited_line)
    )
    assert (status.completed, status.failure, status.written, status.losses.total) == (True, None, 1, 0)
    assert lines[0] == "Line0"


def test_a_capture_uses_the_lines_of_its_plan_and_ends_without_a_pulse(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(simulated, "MAX_TRIGGER_WAIT_S", 0.01)
    Plan.of({"kind": "mosaic", "scenes": 1, "frames": 2, "strobe": "line1"}).save(tmp_path / "plan.toml")
    capture = ["capture", str(tmp_path / "plan.toml"), "--simulate", "--size", "64x64"]
    assert main([*capture, "--trigger", "Line0", "-o", str(tmp_path / "set")]) == 0
    assert '"Trigger": "Line0"' in (stored := "".join(map(Path.read_text, (tmp_path / "set").rglob("*.json"))))
    assert '"Strobe": "Line1"' in stored
    assert main([*capture, "--trigger", "Line2", "-o", str(tmp_path / "unwired")]) != 0
    assert "no pulse on Line2" in capsys.readouterr().err
