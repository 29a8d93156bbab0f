from dataclasses import replace
from threading import Semaphore

import numpy as np
import pytest

from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.measuring.live import (
    FieldOfView,
    MeasureAnswer,
    MeasureRequest,
    reference_from,
)
from polarlab.app.workflows.measuring.worker import MeasureWorker
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import Rectangle

REQUEST = MeasureRequest({"all": Rectangle(0, 0, 32, 32)}, averaged_frames=4)


def frame_of(cell):
    return RawFrame.from_array(np.tile(np.array(cell, np.uint8), (16, 16)), "imx250mzr")


@pytest.fixture
def measure():
    answered = Semaphore(0)
    worker = MeasureWorker(answered.release)

    def answer_to(state=None):
        worker.offer(state) if state else worker.ask(REQUEST)
        assert answered.acquire(timeout=120)
        return worker.take()[0]

    assert answer_to() is None
    yield answer_to
    worker.close()


def test_the_calibration_in_force_is_applied_and_named(measure):
    state = LiveState(Phase.STILL, frame=frame_of([[99, 100], [100, 101]]))
    assert measure(state).readings[0].statistics.dolp == pytest.approx(0.01, abs=1e-4)
    blank = Calibration.blank(state.frame)
    calibration = blank.with_part("flat", blank.defects, {"flat": np.tile([[0.99, 1], [1, 1.01]], (16, 16))})
    answer = measure(replace(state, calibration=calibration))
    assert answer.readings[0].statistics.dolp == pytest.approx(0, abs=1e-4)
    assert calibration.name in answer.statement


def test_a_request_that_lags_a_crop_measures_nothing():
    frame = frame_of([[50, 100], [100, 150]])
    request = replace(REQUEST, drawn_on=FieldOfView.of(frame))
    for offset, readings in (((0, 0), 1), ((8, 0), 0)):
        moved = replace(frame, sensor_offset=offset)
        (answer := MeasureAnswer(request, field_of_view=FieldOfView.of(moved))).fill(moved)
        assert len(answer.readings) == readings


def test_a_held_frame_counts_once_in_the_average(measure):
    measure(LiveState(Phase.STREAMING, frame=frame_of([[50, 100], [100, 150]])))
    measure(LiveState(Phase.STREAMING, frame=frame_of([[100, 100], [100, 100]])))
    answer = measure()
    assert answer.averaged_frames == 2
    assert answer.readings[0].statistics.dolp == pytest.approx(0.25, abs=1e-4)
    assert answer.readings[0].marks == ("unsteady",)
    with pytest.raises(InputError, match="another scene"):
        reference_from(answer)


def test_a_whole_image_is_measured_as_stored_and_is_no_reference(measure):
    image = PolarImage.from_channels(np.tile(np.float32([0.6, 0.4, 0.2, 0.4]), (32, 32, 1)))
    answer = measure(LiveState(Phase.STILL, frame=image))
    assert (answer.frame, answer.statement, answer.averaged_frames) == (image, "Measured as stored.", 1)
    assert answer.readings[0].statistics.dolp == pytest.approx(0.5)
    with pytest.raises(InputError, match="whole image"):
        reference_from(answer)
