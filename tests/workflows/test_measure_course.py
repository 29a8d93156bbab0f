"""Every frame of a recording or a series, measured at once."""

import csv
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.measuring.charts import Pick, course_chart
from polarlab.app.workflows.measuring.course import CoursePlan, TimeCourse
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureRequest
from polarlab.app.workflows.measuring.series import means_of
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.experiments import Experiment, Origin
from polarlab.processing.experiments.experiment import AOP, DOLP
from polarlab.processing.experiments.table import rows_of
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.measuring import Ellipse, Line, Rectangle
from support.flawed_sensor import FlawedSensor

SHAPES = {"cell": Rectangle(8, 8, 40, 40)}


def course_of(folder, frames, averaged_frames=1):
    paths = tuple(folder / f"{number}.tif" for number in range(len(frames)))
    for path, frame in zip(paths, frames, strict=True):
        write_raw_tiff(path, frame)
    request, field = MeasureRequest(SHAPES), FieldOfView.of(frames[0])
    return TimeCourse(CoursePlan(paths, (1,) * len(paths), None, field, SHAPES, averaged_frames, "none", (), request))


def chart_of(course, frame, column):
    return course_chart(course, list(Experiment().measure(frame, SHAPES).regions.values()), Pick(column, 1, None))


def test_a_series_gives_its_known_course_with_marks_and_without_another_crop(tmp_path):
    ideal = FlawedSensor("imx250mzr").ideal
    frames = [ideal(0.5, 0.2, 178), replace(ideal(0.5, 0.9, 90), sensor_offset=(16, 0)), ideal(0.5, 0.4, 2)]
    course = course_of(tmp_path, [*frames, ideal(1.9, 0.6, 0)])
    course.run()
    chart = chart_of(course, frames[0], DOLP)
    [curve] = chart.curves
    assert (chart.positions.tolist(), curve.x.tolist()) == ([0, 2, 3], [0, 2, 3])
    assert curve.y[:2] == pytest.approx([0.2, 0.4], abs=1e-3)
    assert [bool(each) for each in curve.marks] == [False, False, True]
    assert "3 of 4 frames. 1 frame of another camera" in chart.caption
    assert np.diff(chart_of(course, frames[0], AOP).drawn()[0].y[:2]) == pytest.approx(4, abs=0.1)


def test_means_stand_at_their_last_frames_and_keep_the_commands_rows(tmp_path):
    frames = [replace(FlawedSensor("imx250mzr").ideal(0.5, 0.5, 30), time_s=100 + n / 2) for n in range(5)]
    (course := course_of(tmp_path, frames, 2)).run()
    chart = chart_of(course, frames[0], DOLP)
    assert (chart.positions.tolist(), chart.curves[0].x.tolist(), chart.x_label) == ([1, 3, 4], [0, 1, 1.5], "Time (s)")
    course.table().save(tmp_path / "course.csv")
    assert main(["measure", str(tmp_path / "4.tif"), "--roi", "cell=8,8,40,40", "--csv", str(tmp_path / "4.csv")]) == 0
    texts = ((tmp_path / name).read_text("utf-8-sig") for name in ("course.csv", "4.csv"))
    ours, [last] = (list(csv.DictReader(text.splitlines())) for text in texts)
    assert [row["source"] for row in ours] == ["0.tif + 1.tif", "2.tif + 3.tif", "4.tif"]
    assert ours[-1] == last


def test_a_course_that_is_cancelled_or_meets_damage_says_how_far_it_came(tmp_path):
    course, cancel = course_of(tmp_path, [FlawedSensor("imx250mzr").ideal(0.5, 0.5, 30)] * 4), Event()
    with pytest.raises(CancelledError):
        course.run(lambda _: cancel.set(), cancel)
    assert (course.extent_in_words, len(course.table().rows)) == ("1 of 4 frames", 1)
    (tmp_path / "2.tif").write_bytes(b"II*\0")
    with pytest.raises(InputError, match=r"2\.tif"):
        (course := TimeCourse(course.plan)).run()
    assert course.extent_in_words == "2 of 4 frames"


@pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr"])
def test_calibrating_only_around_the_regions_changes_no_number(tmp_path, layout):
    sensor = FlawedSensor(layout, (192, 288))
    sensor.calibration().save(path := tmp_path / "calibration.npz")
    frames = [(Origin("run", (n,)), sensor.frame(0.3, 0.5, 30)) for n in range(2)]
    for shape in (Rectangle(96, 96, 32, 32), Ellipse(0, 3, 31, 41), Line(200, 96, 250, 96, 30)):
        [whole], [part] = (means_of(frames, 2, path, within) for within in ([], [shape]))
        assert not np.array_equal(whole[1].pixels, part[1].pixels)
        rows = [rows_of(MeasureRequest({"a": shape}).measure(*each), each[0]) for each in (whole, part)]
        assert rows[0] == rows[1]
