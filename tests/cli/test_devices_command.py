import json

import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.devices import open_camera
from polarlab.app.workflows.devices.settings import load_settings
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.simulated.bench import Bench
from support.gentl import VIKY


@pytest.fixture(autouse=True)
def quick_bench(tmp_path, monkeypatch):
    bench = Bench(96, 64, speed_up=500)
    monkeypatch.setattr(simulated, "_bench", lambda: bench)
    monkeypatch.chdir(tmp_path)


def test_json_stands_alone_on_standard_output(capsys):
    assert main(["devices", "--json", "--cti", "absent.cti"]) == 0
    output, messages = capsys.readouterr()
    kinds = {device["id"]: device["kind"] for device in json.loads(output)}
    assert kinds.items() >= {"sim": "camera", "sim-rotator": "rotator", "sim-wheel": "wheel"}.items()
    assert "absent.cti" in messages
    assert "unexpectedly" not in messages


def test_a_producer_and_a_layout_are_remembered(capsys):
    assert main(["devices", "--cti", str(VIKY), "--remember"]) == 0
    camera_id = next(line for line in capsys.readouterr().out.splitlines() if "viky.cti" in line).split()[0]
    assert main(["devices", camera_id, "--layout", "imx250mzr", "--remember"]) == 0
    camera = open_camera(camera_id)
    camera.close()
    assert camera.info.layout.name == "imx250mzr"


def test_the_self_test_writes_a_report_and_keeps_an_older_one(tmp_path, capsys):
    command = ["devices", "--self-test", "sim-rig", "sim-rotator", "sim-wheel", "-o", "報告.txt"]
    assert main(command) == 0
    report = (tmp_path / "報告.txt").read_text(encoding="utf-8")
    assert report.count("SIMULATED") == 3
    assert "passed   Linearity" in report
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    ["sim-rotator --role plate --remember", "sim-rotator --role rotator", "sim-wheel --role rotator --remember"],
)
def test_a_role_is_given_only_to_a_rotator(arguments, capsys):
    assert main(["devices", *arguments.split()]) == 1
    assert "rotator" in capsys.readouterr().err
    assert load_settings().connected == {}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["--self-test"], "No device was tested"), (["--self-test", "nope"], "'nope'"), (["sim"], "Add --self-test")],
)
def test_testing_nothing_is_no_success(arguments, advice, capsys):
    assert main(["devices", *arguments]) == 1
    assert advice in capsys.readouterr().err
