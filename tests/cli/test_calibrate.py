import io

import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.devices.settings import load_settings
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench

ON_THE_RIG = ["calibrate", "zero", "--camera", "sim-rig", "--rotator", "sim-rotator"]


@pytest.fixture
def bench(monkeypatch):
    bench = Bench(64, 64, speed_up=10_000)
    monkeypatch.setattr("polarlab.drivers.catalogue.simulated.shared_bench", lambda: bench)
    return bench


def test_a_simulation_finds_the_mounting_and_stores_nothing(capsys):
    assert main(["calibrate", "zero", "--simulate"]) == 0
    assert capsys.readouterr().out == "Zero 10.00° ± 0.01°, direction -1.\n"
    assert not load_settings().rotators


def test_it_waits_for_the_operator_and_stores_the_mounting(bench, monkeypatch):
    bench.true_mounting, angles_deg = Mounting(10, -1), iter((0, 50))
    monkeypatch.setattr("builtins.input", lambda: bench.show_reference(next(angles_deg)))
    assert main([*ON_THE_RIG, "--wheel", "sim-wheel", "--slot", "2"]) == 0
    stored = load_settings().mounting("sim-rotator")
    assert (stored.zero_deg, stored.direction, bench.wheel.slot()) == pytest.approx((10, -1, 2), abs=0.05)


def test_nothing_moves_without_an_operator(bench, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert main(ON_THE_RIG) == 1
    assert "terminal" in capsys.readouterr().err
    assert bench.worked_s == 0


@pytest.mark.parametrize("arguments", [ON_THE_RIG[:2], [*ON_THE_RIG, "--simulate"], [*ON_THE_RIG, "--slot", "2"]])
def test_options_that_do_not_fit_together_are_refused(arguments):
    assert main(arguments) == 2
