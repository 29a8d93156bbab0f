import hashlib
import json
import os
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from scipy.io import loadmat

from polarlab.app.cli.main import main
from polarlab.app.workflows.datasets import export
from polarlab.app.workflows.datasets.export import DatasetExportSettings, export_dataset
from polarlab.app.workflows.library.verify import verify
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.files.inputs import open_input
from polarlab.processing.files.scenes.mat import write_kaust, write_tokyo
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.writing import partial_path

RELEASED = Path(__file__).parents[1] / "samples" / "dataset-exports-v1"


def write_scenes(folder, count):
    random = np.random.default_rng(0)
    for number in range(count):
        (scene := folder / f"scene{number}").mkdir(parents=True)
        samples = random.integers(20, 230, (24, 32, 3), np.uint8)
        for angle in (0, 45, 90, 135):
            imagecodecs.imwrite(scene / f"{angle}.png", samples)
    return folder


@pytest.mark.parametrize("kind", ["tokyo", "kaust", "mosaics"])
def test_damage_is_found_by_verify_and_on_reading(tmp_path, capsys, kind):
    result = export_dataset(DatasetExportSettings(write_scenes(tmp_path / "set", 3), out := tmp_path / "out", kind))
    whole, damaged, missing = result.files
    assert main(["verify", str(out)]) == 0
    assert "an export of 3 scenes of set" in capsys.readouterr().out
    content = bytearray(damaged.read_bytes())
    content[-100] ^= 1
    damaged.write_bytes(content)
    with open_input(out) as scenes:
        scenes[0]
        with pytest.raises(InputError, match="damaged"):
            scenes[1]
    missing.unlink()
    for path in (out, result.manifest, whole.parent):
        first, second = verify(path).problems
        assert (damaged.name in first, missing.name in second) == (True, True)
    assert (verify(whole).whole, verify(damaged).whole) == (True, False)
    result.manifest.write_bytes(result.manifest.read_bytes()[:-20])
    assert main(["verify", str(out)]) == 1
    assert "NOT whole" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["tokyo", "kaust", "mosaics"])
def test_released_exports_are_whole(kind):
    assert verify(RELEASED / kind).whole


def test_many_scenes_fill_sheets_of_one_size(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "SCENES_PER_SHEET", 4)
    settings = DatasetExportSettings(write_scenes(tmp_path / "set", 9), tmp_path / "out", "mosaics")
    sheets = export_dataset(settings).contact_sheets
    assert [each.name for each in sheets] == ["contact-sheet.png", "contact-sheet-2.png", "contact-sheet-3.png"]
    first, second, last = (len(imagecodecs.imread(each)) for each in sheets)
    assert first == second > last
    shutil.rmtree(settings.output / "mosaics")
    sheets[0].unlink()
    with pytest.raises(PolarlabError, match=r"contact-sheet-2\.png already exists"):
        export_dataset(settings)


@pytest.mark.parametrize("shape", [(5, 151, 4, 3), (70, 3, 4, 1), (1, 1, 4, 3)])
def test_another_reader_finds_the_benchmarks_variables(tmp_path, shape):
    channels = np.random.default_rng(0).random(shape, np.float32)
    image = PolarImage.from_channels(channels)
    i0, i45, i90, i135 = np.moveaxis(channels.astype(float), 2, 0)
    s0, polarized = (i0 + i45 + i90 + i135) / 2, (i0 - i90) + 1j * (i45 - i135)
    tokyo = {"RGB_0": i0, "RGB_45": i45, "RGB_90": i90, "RGB_135": i135}
    kaust = {"Itot": s0, "DoLP": abs(polarized) / s0, "AoLP": np.angle(polarized, deg=True) / 2 % 180}
    for write, expected in (write_tokyo, tokyo), (write_kaust, kaust | {"polarlab_residual": i0 + i90 - i45 - i135}):
        write(path := tmp_path / f"{write.__name__}.mat", image)
        stored = loadmat(path)
        for name, values in (expected | {"polarlab_validity": image.validity}).items():
            wanted = values if shape[3] == 3 else values[..., 0]
            np.testing.assert_allclose(stored[name], wanted, rtol=0, atol=1e-12, strict=True)


def test_a_rerun_removes_only_what_a_killed_run_left(tmp_path):
    (live := partial_path(out := tmp_path / "out")).mkdir(parents=True)
    (dead := out / live.name.replace(f"-{os.getpid()}-", "-2000000000-")).mkdir()
    export_dataset(DatasetExportSettings(write_scenes(tmp_path / "set", 1), out, "tokyo"))
    assert (live.exists(), dead.exists()) == (True, False)


def test_a_captured_scenes_sources_have_the_sums_of_their_files(tmp_path):
    assert not main(["capture", "--simulate", "--scenes", "1", "--size", "64x48", "-o", str(tmp_path / "set")])
    result = export_dataset(DatasetExportSettings(tmp_path / "set", tmp_path / "out", "mosaics", include_flagged=True))
    (scene,) = json.loads(result.manifest.read_text())["scenes"]
    assert {source["name"]: source["sha256"] for source in scene["sources"]} == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.glob("set/*/*.png")
    }
