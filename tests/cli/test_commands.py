import json
import os
import signal
import subprocess
import sys
import weakref
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import typer

from polarlab.app.cli.main import app, main
from polarlab.app.workflows.batch import running as workflow
from polarlab.app.workflows.runtime.places import log_file
from polarlab.processing import METHODS
from polarlab.processing.files.inputs import ImportPreset

QUICK = ["-o", "out", "--layout", "imx250mzr", "--method", "bilinear"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_frame("a.tif")


@pytest.fixture
def window_calls(monkeypatch):
    calls = []
    window = SimpleNamespace(run=lambda path, **options: calls.append({"path": path, **options}) or 3)
    monkeypatch.setitem(sys.modules, "polarlab.app.gui.main", window)
    return calls


def write_frame(name, scale=1):
    """0.75, 0.5, 0.25 and 0.5 behind the 0°, 45°, 90° and 135° analysers."""
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, scale * np.tile(np.float32([[0.25, 0.5], [0.5, 0.75]]), (8, 10)))


def mean_s0(path):
    with np.load(path) as products:
        return round(float(products["s0"].mean()), 3)


def run_python(*arguments, **environment):
    return subprocess.run([sys.executable, *arguments], env=os.environ | environment, capture_output=True, timeout=200)


def test_convert_writes_hand_computed_products_and_how_they_were_made(capsys):
    assert main(["convert", "a.tif", *QUICK]) == 0
    assert capsys.readouterr().out == f"{Path('out/a.npz')}\n"
    with np.load("out/a.npz", allow_pickle=False) as products:
        assert products["channels"].shape == (16, 20, 4, 1)
        for name, value in {"s0": 1, "s1": 0.5, "s2": 0, "dolp": 0.5, "validity": 0}.items():
            np.testing.assert_allclose(products[name], np.full((16, 20, 1), value), atol=1e-4)
        np.testing.assert_allclose((products["aop"] + 90) % 180, 90, atol=0.01)
        provenance = json.loads(products["provenance"].item())
    assert (provenance["version"], provenance["method"], provenance["source"]["name"]) == (3, "bilinear", "a.tif")
    assert provenance["frame"]["layout"] == "imx250mzr"
    assert "[0, 180)" in provenance["conventions"]["aop"]


def test_one_bad_file_does_not_stop_the_rest(capsys):
    Path("0.png").write_text("notes")
    Path("photo.jpg").touch()
    assert main(["convert", ".", *QUICK]) == 1
    assert [path.name for path in Path("out").iterdir()] == ["a.npz"]
    messages = capsys.readouterr().err
    assert all(text in messages for text in ("0.png", "1 of 2", "are left out (1)"))


def test_inputs_with_one_stem_get_outputs_of_their_own():
    names = ["a.tif", "A.tiff", "x/a.tif", "y/a.tif", "y/x/a.tif", "x-a-tif.tif"]
    for scale, name in enumerate(names, 1):
        write_frame(name, scale)
    assert main(["convert", *names, "x/../a.tif", *QUICK, "--overwrite"]) == 0
    assert sorted(map(mean_s0, Path("out").iterdir())) == [1, 2, 3, 4, 5, 6]
    assert len({path.name.lower() for path in Path("out").iterdir()}) == 6


def test_overwriting_must_be_asked_for(capsys):
    main(["convert", "a.tif", *QUICK])
    write_frame("a.tif", 2)
    assert main(["convert", "a.tif", *QUICK]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert mean_s0("out/a.npz") == 1
    assert main(["convert", "a.tif", *QUICK, "--overwrite"]) == 0
    assert mean_s0("out/a.npz") == 2


def test_each_result_is_freed_before_the_next_is_made(monkeypatch):
    results, real = [], workflow.demosaic

    def demosaic(*arguments, **options):
        assert all(result() is None for result in results)
        image = real(*arguments, **options)
        results.append(weakref.ref(image.channels))
        return image

    monkeypatch.setattr(workflow, "demosaic", demosaic)
    write_frame("b.tif")
    assert main(["convert", ".", *QUICK]) == 0
    assert len(results) == 2


def test_ctrl_c_keeps_finished_files_and_leaves_no_others(monkeypatch, capsys):
    real = workflow.demosaic

    def demosaic(frame, **options):
        if frame.source == "b.tif":
            signal.raise_signal(signal.SIGINT)
        return real(frame, **options)

    monkeypatch.setattr(workflow, "demosaic", demosaic)
    write_frame("b.tif")
    assert main(["convert", ".", *QUICK]) == 130
    assert capsys.readouterr().err.endswith("Cancelled.\n")
    assert [path.name for path in Path("out").iterdir()] == ["a.npz"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("conver", "convert"),
        ("convert a.tif", "--output"),
        ("convert a.tif -o out", "--layout"),
        ("convert b.tif -o out", "b.tif"),
        ("convert a.tif -o a.tif", "a file stands"),
        ("convert a.tif -o out --layout sony", "imx250myr"),
        ("convert a.tif -o out --method best", "wiener"),
        ("convert a.tif -o out --format doc", "npz"),
        ("convert a.tif -o out --bits twelve", "--bits"),
        ("convert a.tif -o out --method wiener --preset paper", "admm"),
        ("convert a.tif -o out --model lost.npz", "lost.npz"),
        ("view b.tif", "b.tif"),
        ("view --layout sony", "imx250myr"),
    ],
)
def test_a_mistake_ends_in_one_line(capsys, command, cause):
    assert main(command.split()) != 0
    output, messages = capsys.readouterr()
    (line,) = messages.splitlines()
    assert cause in line
    assert not output


def test_an_unexpected_fault_goes_to_the_log(monkeypatch, capsys):
    monkeypatch.setattr(workflow, "demosaic", lambda *_, **__: 1 / 0)
    assert main(["convert", "a.tif", *QUICK]) == 1
    assert str(log_file()) in capsys.readouterr().err
    assert "Traceback" in log_file().read_text("utf-8")


def test_the_window_gets_the_arguments_and_gives_the_status(window_calls):
    assert main([]) == 3
    assert main(["view", "a.tif", "--layout", "IMX250MYR", "--bits", "12"]) == 3
    assert window_calls == [
        {"path": None, "preset": ImportPreset(), "screenshot": None},
        {"path": Path("a.tif"), "preset": ImportPreset(layout="imx250myr", bits=12), "screenshot": None},
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_only_a_screenshot_works(window_calls, monkeypatch, capsys):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.setenv(name, "")
    assert main([]) == 1
    assert "no display" in capsys.readouterr().err
    main(["view", "--screenshot", "window.png"])
    assert [call["screenshot"] for call in window_calls] == [Path("window.png")]
    assert os.environ["QT_QPA_PLATFORM"] == "offscreen"


def test_help_lists_every_method(capsys):
    assert main(["convert", "--help"]) == 0
    text = capsys.readouterr().out
    assert all(method in text for method in METHODS)


def test_version_and_help_load_no_numerical_code():
    result = run_python(
        "-c",
        "import sys; from polarlab.app.cli.main import main; main(['--version']); main(['--help']);"
        "sys.exit('numpy' in sys.modules)",
        PYTHONIOENCODING="cp437",
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout.startswith(f"polarlab {version('polarlab')}".encode())


def test_a_legacy_console_encoding_does_not_crash():
    write_frame("偏光.tif")
    result = run_python("-m", "polarlab.app", "convert", "偏光.tif", *QUICK, PYTHONIOENCODING="cp1252")
    assert result.returncode == 0, result.stderr
    assert Path("out/偏光.npz").exists()


def test_every_option_has_help_and_no_flag_is_taken_twice():
    commands = [typer.main.get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command.help
        assert [each.name for each in command.params if not each.help] == [], command.name
        flags = [flag for each in command.params for flag in each.opts]
        assert len(flags) == len(set(flags)), command.name


@pytest.mark.parametrize(
    ("error", "words"),
    [(MemoryError(), "ran out of memory"), (PermissionError(13, "Permission denied", "b.tif"), "b.tif: Permission")],
)
def test_a_fault_that_is_no_bug_names_its_remedy(monkeypatch, capsys, error, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("polarlab.app.workflows.library.verify.verify", fail)
    assert main(["verify", "a.tif"]) == 1
    message = capsys.readouterr().err
    assert words in message
    assert "report" not in message
