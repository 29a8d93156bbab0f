from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from polarlab import InputError, Project, RawFrame, Rectangle, RegionSet
from polarlab.app.workflows.measuring.setups import BirefringenceSetup, KnownSolution, RotationSetup
from polarlab.app.workflows.project.file import Obstacle
from polarlab.app.workflows.project.links import Link, LinkedFiles, fingerprint
from polarlab.app.workflows.project.record import ProjectRecord, ReferenceUse
from polarlab.processing.applications import Bands, Reference
from polarlab.processing.applications.rotation import Rotation
from polarlab.processing.core.frames import Correction
from polarlab.processing.experiments import OpticalRotation
from support.solutions import light

SAMPLE = Path(__file__).parents[1] / "samples" / "project-v1.polarlab"
SHAPES = {"cell": Rectangle(8, 8, 40, 40)}


def linked(folder, **link):
    return Project(ProjectRecord(files={"source": LinkedFiles(links=(Link(**link),))}), folder=folder)


def test_the_first_version_opens():
    project = Project.load(SAMPLE)
    region = project.experiment().measure(light(28), project.regions.shapes).regions["cell"]
    assert abs(region.values["rotation_deg"][0]) == pytest.approx(12, abs=0.05)
    assert RegionSet.load(SAMPLE).pixel_size_um == 12.5


def test_a_dim_averaged_and_calibrated_reference_gives_the_same_numbers(tmp_path):
    def calibrated(raw: RawFrame):
        raw = replace(raw, pixels=np.maximum(raw.pixels, 200) - 200, black_level=0, averaged_frames=8)
        pixels, defects = raw.pixels * np.float32(1.01), np.random.default_rng(0).random(raw.pixels.shape) < 0.01
        return replace(raw, pixels=pixels, correction=Correction("today", 4000, raw, pixels, defects))

    reference, frame = Reference(calibrated(light(40, s0=0.002, seed=1))), calibrated(light(28, s0=0.002, seed=2))
    settings = ProjectRecord(references={"rotation": ReferenceUse(name="zero")})
    Project(settings, references={"rotation": reference}).save(tmp_path / "a.polarlab")
    loaded = Project.load(tmp_path / "a.polarlab")
    assert loaded.references["rotation"].frame.averaged_frames == 8
    now, then = (
        each.measure(frame, SHAPES).regions["cell"] for each in (loaded.experiment(), OpticalRotation(reference))
    )
    np.testing.assert_equal(dict(now.values), dict(then.values))


def test_bands_and_a_series_with_an_unreadable_colour_are_kept(tmp_path):
    point = KnownSolution.of(0.1, Rotation(np.array([3.0]), np.array([np.inf]), np.array([[-np.inf, np.inf]])))
    setups = {
        "rotation": RotationSetup(series=(point,)),
        "birefringence": BirefringenceSetup(bands=Bands((530,), (9,))),
    }
    Project(settings := ProjectRecord(**setups)).save(tmp_path / "a.polarlab")
    assert Project.load(tmp_path / "a.polarlab").settings == settings


@pytest.mark.parametrize("relative", ["frames/a.tif", r"frames\a.tif"])
def test_a_project_from_windows_finds_its_files_beside_it(tmp_path, relative):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "a.tif").touch()
    for absolute in (r"C:\day\frames\a.tif", r"\\lab.invalid\day\frames\a.tif"):
        assert linked(tmp_path, absolute=absolute, relative=relative).paths() == [tmp_path / "frames" / "a.tif"]


def test_a_network_path_is_not_looked_at_unasked(tmp_path):
    (path := tmp_path / "a.tif").touch()
    assert linked(tmp_path, absolute=f"/{path.as_posix()}", relative=f"/{path}").find().paths == []
    assert linked(tmp_path, absolute=r"\\lab.invalid\a.tif").find().obstacle is Obstacle.ON_NETWORK


def test_one_changed_byte_changes_the_fingerprint_and_a_new_name_does_not(tmp_path):
    data = np.random.default_rng(0).bytes(100_000)
    for name, content in {"a": data, "b": data, "c": data[:777] + bytes([data[777] ^ 1]) + data[778:]}.items():
        (tmp_path / name).write_bytes(content)
    a, b, c = (fingerprint([tmp_path / name]) for name in "abc")
    assert a == b != c


@pytest.mark.parametrize("load", [Project.load, RegionSet.load])
def test_a_damaged_project_is_refused_in_one_line(tmp_path, load):
    (path := tmp_path / "cut.polarlab").write_bytes(SAMPLE.read_bytes()[:900])
    with pytest.raises(InputError, match=r"cut\.polarlab is damaged"):
        load(path)
