"""Auto's choice of a method for a stream, on a clock and with costs that the test sets."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from polarlab.app.workflows.live.auto import AutoMethod, Demand, ladder
from polarlab.app.workflows.live.view import QUICK

SMALL, LARGE = 37_000, 520_000


class Stream:
    """`costs_ms` are for a small view. Trials take no time."""

    def __init__(self, **costs_ms):
        self.costs_ms, self.now_s, self.trials = {"admm": 30, "neural": 20, "wiener": 2} | costs_ms, 0.0, []
        self.auto = AutoMethod(lambda: self.now_s)

    def run(self, seconds, work=SMALL, step_px=1.0, rate_hz=24.0, slowing=lambda: 1.0):
        """The methods that were shown, without repeats."""
        demand, shown = Demand(ladder(), None, work, step_px, rate_hz), []
        for _ in range(round(seconds * rate_hz)):
            self.now_s += 1 / rate_hz
            shown.append(method := self.auto.choose(demand))
            if method != QUICK:
                self.auto.note_frame(method, demand, self.costs_ms[method] / 1000 * work / SMALL * slowing())
            if trial := self.auto.next_trial():
                tried = work if trial.is_full else SMALL
                self.trials.append(trial)
                self.auto.note_trial(trial, tried, self.costs_ms[trial.method] / 1000 * tried / SMALL)
        return [method for method, _ in itertools.groupby(shown)]


def test_the_ladder_follows_from_the_records_and_the_model():
    assert ladder() == ["admm", "neural", "wiener"]
    assert ladder(SimpleNamespace(has_networks=False)) == ["admm", "wiener"]


@pytest.mark.parametrize(
    ("view", "method"),
    [
        ({}, "admm"),
        ({"work": 2 * SMALL}, "neural"),
        ({"work": LARGE}, "wiener"),
        ({"work": 4 * LARGE}, QUICK),
        ({"work": LARGE, "rate_hz": 2.0}, "admm"),
        ({"rate_hz": 75.0}, "admm"),
        ({"step_px": 2.2}, "wiener"),
        ({"step_px": 3.0}, QUICK),
    ],
)
def test_it_takes_the_first_method_that_keeps_up_and_shows_at_once_after_a_zoom(view, method):
    stream = Stream()
    assert stream.run(1, step_px=15) == [QUICK]
    assert stream.run(60, **view) == [method]


def test_nothing_is_shown_before_it_was_tried():
    assert Stream().run(5) == [QUICK, "wiener", "admm"]


def test_a_few_slow_frames_change_nothing():
    stream = Stream()
    stream.run(2)
    slowings = itertools.cycle([500, 20, 20] + [1] * 20)
    assert stream.run(30, slowing=lambda: next(slowings)) == ["admm"]


def test_a_method_gives_way_under_load_and_returns_after_it():
    stream = Stream()
    stream.run(2)
    stream.costs_ms |= {"admm": 300, "neural": 200}
    assert stream.run(1)[-1] == "wiener"
    assert stream.run(100) == ["wiener"]
    stream.costs_ms |= {"admm": 30, "neural": 20}
    assert stream.run(31)[-1] == "admm"


def test_a_method_is_back_within_seconds_after_each_burst_of_load():
    stream = Stream(admm=40)
    stream.run(3)
    for seconds in 1, 20, 3, 3, 60, 2:
        stream.costs_ms |= {"admm": 150, "neural": 30}
        assert stream.run(seconds)[-1] == "neural"
        stream.costs_ms |= {"admm": 40, "neural": 20}
        assert stream.run(2)[-1] == "admm"
        assert stream.run(2) == ["admm"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cost_ms", [46, 48, 50, 52])
def test_a_method_on_the_edge_does_not_flicker(seed, cost_ms):
    rng, stream = np.random.default_rng(seed), Stream(admm=cost_ms)
    stream.run(1)
    assert len(stream.run(60, slowing=lambda: rng.lognormal(0, 0.2))) <= 2


def test_a_method_that_is_quick_only_in_trials_is_tried_ever_more_rarely():
    stream = Stream(admm=40)
    stream.run(60, slowing=lambda: 1.5)
    assert stream.run(120, slowing=lambda: 1.5).count("admm") <= 1


def test_hopeless_methods_are_tried_rarely_and_small_and_failed_ones_never_again():
    stream = Stream(neural=math.inf)
    stream.run(120, work=LARGE)
    assert not any(trial.is_full for trial in stream.trials)
    assert [trial.method for trial in stream.trials].count("neural") == 1
    assert len(stream.trials) < 15
