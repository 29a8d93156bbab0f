import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from PySide6.QtCore import QObject
from PySide6.QtTest import QTest

from polarlab.app.gui.base.jobs import Job, Jobs
from polarlab.app.gui.widgets.words import time_left_words
from polarlab.processing.core.errors import CancelledError, PolarlabError


@pytest.fixture
def jobs(qapp):
    errors, parent = [], QObject()
    jobs = Jobs(errors.append, parent)
    yield jobs
    jobs.close()


@pytest.mark.parametrize("kind", [CancelledError, PolarlabError])
def test_work_that_ends_early_frees_its_arrays_without_the_collector(qtbot, jobs, kind):
    arrays = []

    def fail():
        raise kind("It ended early.")

    def work(_):
        products = np.zeros(8)
        arrays.append(weakref.ref(products))
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(fail)
            future.result()

    gc.disable()
    try:
        jobs.start("", work, print)
        qtbot.waitUntil(lambda: not jobs.running, timeout=60_000)
        assert arrays[0]() is None
    finally:
        gc.enable()


def test_work_that_catches_its_cancellation_frees_its_arrays_too(qtbot, jobs):
    arrays = []

    def work(job):
        cycle = [np.zeros(8)]
        cycle.append(cycle)
        arrays.append(weakref.ref(cycle[0]))
        job.cancel.wait(60)

    gc.disable()
    try:
        jobs.start("Exporting", work, print).cancel.set()
        qtbot.waitUntil(lambda: not jobs.running, timeout=60_000)
        assert arrays[0]() is None
    finally:
        gc.enable()


def test_the_end_of_a_job_is_announced_even_if_its_callback_fails(qtbot, jobs):
    counts = []
    jobs.changed.connect(lambda: counts.append(len(jobs.running)))
    with qtbot.captureExceptions() as raised:
        jobs.start("", lambda _: 0, lambda value: 1 / value, must_finish=True)
        qtbot.waitUntil(lambda: not jobs.running, timeout=60_000)
    assert (counts, raised[0][0]) == ([1, 0], ZeroDivisionError)


@pytest.mark.parametrize(
    ("reports", "now_s", "left_s"),
    [
        ({0: 0.1}, 5, None),
        ({0: 0.1, 0.5: 0.2}, 0.5, None),
        ({0: 0.1, 10: 0.2}, 10, 80),
        ({0: 0.1, 10: 0.2, 13: 0.2}, 15, 75),
        ({0: 0.1, 10: 0.2}, 200, None),
        ({0: 0, 50: 0.1, 60: 0.2}, 60, 80),
        ({0: 0, 0.01: 0.8, 10.01: 0.9}, 10.01, 10),
        ({0: 0.5, 2: 1, 3: 0, 4: 0.25, 14: 0.5}, 14, 20),
    ],
    ids=["one report", "too soon", "steady", "counts down", "stalled", "slow start", "resumed", "second stage"],
)
def test_the_time_left_follows_the_pace(reports, now_s, left_s):
    job = Job("Exporting", must_finish=False)
    with patch("polarlab.app.gui.base.jobs.time") as clock:
        clock.monotonic.side_effect = [*reports, now_s]
        for fraction in reports.values():
            job.report_progress(fraction)
        assert job.left_s == pytest.approx(left_s)


def test_the_time_left_is_worded_coarsely():
    words = [time_left_words(left_s) for left_s in (None, 0.2, 41, 56, 200, 3599, 7500)]
    assert words == ["", "5 s left", "45 s left", "1 min left", "3 min left", "1 h 0 min left", "2 h 5 min left"]


def test_one_list_holds_every_job_and_cancels_the_chosen_one(idle):
    jobs, listed = idle.window.services.jobs, idle.window.job_status.list
    batch, training, hidden = (jobs.start(title, lambda job: job.cancel.wait(60), print) for title in ("A", "B", ""))
    training.stated_left_s = lambda: 600
    idle.key("Ctrl+J")
    assert listed.isVisible()
    shown = [(line.label.text(), line.left_label.text()) for line in listed.lines.values()]
    assert shown == [("A", ""), ("B", "10 min left")]
    idle.click(listed.lines[training].cancel_button)
    idle.wait(lambda: list(listed.lines) == [batch])
    assert not (batch.cancel.is_set())
    assert not (hidden.cancel.is_set())
    QTest.keySequence(listed, "Esc")
    assert not listed.isVisible()
