import io
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from polarlab.app.cli.main import main
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.simulated.bench import Bench
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan

SIMULATE = ["capture", "--simulate", "--size", "96x72"]
DEVICES = ["--camera", "sim-rig", "--rotator", "sim-rotator", "--wheel", "sim-wheel"]


def test_capture_resume_retake_and_verify(tmp_path, capsys):
    folder = tmp_path / "データ"
    assert main([*SIMULATE, "--scenes", "1", "-o", str(folder), "--resume"]) == 0
    assert main([*SIMULATE, "-o", str(folder)]) == 1
    assert "--resume" in capsys.readouterr().err
    assert main([*SIMULATE, "--scenes", "2", "-o", str(folder), "--resume"]) == 0
    assert main([*SIMULATE, "-o", str(folder), "--resume"]) == 0
    assert capsys.readouterr().out.splitlines() == [str(folder / "scene-002")]
    assert main([*SIMULATE, "-o", str(folder), "--retake", "scene-009"]) == 1
    assert main([*SIMULATE, "-o", str(folder), "--retake", "scene-002"]) == 0
    assert {path.name for path in (folder / "scene-002").glob("*.png")} == {"0.png", "45.png", "90.png", "135.png"}
    assert main(["verify", str(folder)]) == 0


def test_a_starter_plan_and_its_forecast(tmp_path, capsys):
    plan = tmp_path / "plan.toml"
    assert main(["capture", "--write-plan", str(plan), "--scenes", "10"]) == 0
    assert main(["capture", "--write-plan", str(plan)]) == 1
    assert len(Plan.load(plan).scenes) == 10
    assert main(["capture", str(plan), "--dry-run", "--size", "720x540", "-o", str(tmp_path / "set")]) == 0
    assert "10 scenes: about 5 min" in capsys.readouterr().out
    assert not (tmp_path / "set").exists()


@pytest.mark.parametrize(
    ("answers", "status", "count"), [("\nr\nx\na\nc\na\n", 0, 2), ("\na\nq\n", 130, 1), ("", 130, 0)]
)
def test_the_operator_is_asked(tmp_path, monkeypatch, answers, status, count):
    bench = Bench(96, 72, speed_up=5000)
    monkeypatch.setattr(simulated, "_bench", lambda: bench)
    monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
    assert main(["capture", *DEVICES, "--scenes", "2", "-o", str(tmp_path)]) == status
    assert len(Dataset(tmp_path)) == count


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark forks")
def test_kills_lose_and_damage_nothing():
    script = Path(__file__).parents[2] / "benchmarks" / "capture_kills.py"
    result = subprocess.run([sys.executable, script, "--kills", "5"], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "5 kills" in result.stdout


@pytest.mark.parametrize(("keys", "count"), [(["\r", "\r"], 1), (["\r", " ", "\t", "q"], 0), (["\r", ""], 0)])
def test_only_enter_takes_the_default(tmp_path, monkeypatch, keys, count):
    bench, left = Bench(96, 72, speed_up=5000), list(keys)
    monkeypatch.setattr(simulated, "_bench", lambda: bench)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(typer, "getchar", lambda: left.pop(0))
    assert main(["capture", *DEVICES, "--scenes", "1", "-o", str(tmp_path)]) == (0 if count else 130)
    assert (len(Dataset(tmp_path)), left) == (count, [])


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a pseudo-terminal")
@pytest.mark.parametrize(("key", "read"), [(b"A", b"<a>"), (b"\r", b"<>"), (b"\x04", b"<q>")])
def test_one_key_is_read_from_a_terminal(key, read):
    keyboard, terminal = os.openpty()
    code = "from polarlab.app.cli.capture import _read_key; print(f'<{_read_key()}>')"
    import termios

    with subprocess.Popen([sys.executable, "-c", code], stdin=terminal, stdout=subprocess.PIPE) as child:
        try:
            # Keys that come before the question are dropped, so wait until the terminal is raw.
            for _ in range(3000):
                if (
                    not termios.tcgetattr(terminal)[3] & termios.ICANON
                    or select.select([child.stdout], [], [], 0.02)[0]
                ):
                    break
            os.write(keyboard, key)
            assert child.communicate(timeout=60)[0].strip() == read
        finally:
            child.kill()
            os.close(keyboard)
            os.close(terminal)


def test_two_report_formats_are_refused(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path), "--json", "--format", "csv"]) == 2
    assert "contradicts" in capsys.readouterr().err


@pytest.mark.parametrize("plan", ['kind = "rig"', 'kind = "mosaic"'])
@pytest.mark.parametrize("size", ["20000x20000", "99999x99999", "99999x8", "4x4"])
def test_a_size_that_cannot_be_simulated_is_refused_before_any_scene_is_drawn(tmp_path, capsys, plan, size):
    (path := tmp_path / "plan.toml").write_text(plan)
    assert main(["capture", str(path), "--simulate", "--size", size, "-o", str(tmp_path / "set")]) == 1
    assert "Use sides of 8 to 4096" in capsys.readouterr().err
    assert not (tmp_path / "set").exists()


@pytest.mark.parametrize(
    ("kind", "ids", "message"),
    [
        ("mueller", ["sim-light-plate"], "each needs its role"),
        ("mueller", ["light-plate=hand"], "No rotator is known for the camera's plate"),
        ("mueller", ["light-plate=sim-rotator", "camera-plate=sim-rotator"], "cannot turn both"),
        ("stokes", ["light-plate=hand"], "no role 'light-plate'"),
        ("stokes", ["hand", "camera-plate=sim-rotator"], "two rotators"),
        ("hdr", ["hand"], "turns nothing"),
    ],
)
def test_each_role_needs_one_rotator(tmp_path, capsys, kind, ids, message):
    (plan := tmp_path / "plan.toml").write_text(f'kind = "{kind}"')
    options = [f"--rotator={each}" for each in ids]
    assert main(["capture", str(plan), "--camera", "sim-plates", *options, "-o", str(tmp_path / "set")]) == 2
    assert message in capsys.readouterr().err


def test_a_polarizer_is_turned_by_hand(tmp_path, monkeypatch, capsys):
    bench = Bench(96, 72, speed_up=5000)
    monkeypatch.setattr(simulated, "_bench", lambda: bench)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n" * 20))
    devices = [each.replace("sim-rotator", "Hand") for each in DEVICES]
    assert main(["capture", *devices, "--scenes", "1", "-o", str(tmp_path)]) == 0
    assert "Turn the polarizer to 90°" in capsys.readouterr().err
    assert not Dataset(tmp_path).scene("scene-001").record.details.flagged
