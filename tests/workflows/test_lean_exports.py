"""Binning, half precision, frames that are solved in parts, overlapped batches, and leftovers of killed runs."""

import errno
import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from polarlab.app.cli.main import main
from polarlab.app.workflows.batch import ExportSettings, plan_batch, preparing, run_batch, running
from polarlab.app.workflows.batch.command import convert_command
from polarlab.processing import demosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.running import demosaic_in_parts
from polarlab.processing.files.export_reading import read_export, read_provenance
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.formats import numeric_formats
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.slimming import pending
from polarlab.processing.images.slimming.binning import binned
from polarlab.processing.images.slimming.options import SizeOptions
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring.regions import measure
from polarlab.processing.storage import writing
from polarlab.processing.storage.leftovers import MIN_IDLE_S, remove_leftovers
from support.clips import write_clip

CONVERT = ["convert", "--layout", "imx250myr", "--bits", "12", "--method", "bilinear", "-o", "out"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def all_are_large(monkeypatch):
    for name in ("MIN_PARTED_PIXELS", "MAX_WHOLE_PIXELS", "MAX_HELD_BYTES"):
        monkeypatch.setattr(preparing, name, 0)
    monkeypatch.setattr(pending, "_MAX_PART_PIXELS", 5000)


def rough_frame(height=531, width=45, seed=0):
    """Texture, dim light cut off at zero, hot pixels, and a glint where two strips meet."""
    random = np.random.default_rng(seed)
    light = np.kron(random.uniform(0, 1, (height // 16 + 1, width // 16 + 1)) ** 3 * 3000, np.ones((16, 16)))
    light = light[:height, :width] + random.normal(0, 8, (height, width))
    light[random.integers(height, size=12), random.integers(width, size=12)] += 2500
    light[250:255, 20:26] = 5000
    frame = RawFrame.from_array(light.clip(0, 4095).astype(np.uint16), "imx250myr", white_level=4095)
    return replace(frame, gain_db=6.0)


def stored(path):
    with np.load(path) as file:
        return {name: file[name] for name in file if name != "provenance"}


def test_binning_averages_light_and_not_its_angle_or_degree():
    # Fully polarized at 0° with S0 0.6, beside fully polarized at 90° with S0 0.2.
    channels = np.tile(np.float32([[[0.6, 0.3, 0, 0.3], [0, 0.1, 0.2, 0.1]]]), (2, 1, 1))
    PolarImage.from_channels(channels).save("a.npz", binning=2)
    values = {name: each.ravel() for name, each in stored("a.npz").items()}
    assert values["channels"] == pytest.approx([0.3, 0.2, 0.1, 0.2])
    assert [values[name][0] for name in ("s0", "dolp", "aop", "validity")] == pytest.approx([0.4, 0.5, 0, 0], abs=1e-6)


def test_binning_keeps_s3_and_goes_round_the_wrap():
    doubled_rad = np.radians([[356, 4], [356, 4]])
    ones = np.ones((2, 2))
    image = binned(PolarImage.from_stokes(ones, np.cos(doubled_rad) / 2, np.sin(doubled_rad) / 2, ones / 4), 2)
    assert min(image.aop.item(), 180 - image.aop.item()) < 1e-3
    assert image.s3.item() == 0.25


@pytest.mark.parametrize("factor", [2, 3, 7])
def test_a_block_has_every_mark_of_its_pixels_and_parts_fit_the_whole(factor):
    image = demosaic(rough_frame(), method="bilinear")
    whole = binned(image, factor)
    assert whole.s0.shape == (531 // factor, 45 // factor, 3)
    for y, x in np.ndindex(40, whole.width):
        block = np.s_[(y + 20) * factor : (y + 21) * factor, x * factor : (x + 1) * factor]
        assert (whole.validity[y + 20, x] == np.bitwise_or.reduce(image.validity[block], (0, 1))).all()
        assert abs(whole.channels[y + 20, x] - image.channels[block].mean((0, 1))).max() < 1e-6
    assert (whole.validity[252 // factor, 22 // factor] & Invalid.CLIPPED).all()
    part = binned(image.cropped(Region(5, 11, 30, 40)), factor)
    np.testing.assert_array_equal(part.dolp, whole.dolp[part.region.slices])


def test_a_binned_export_remembers_it_and_its_camera():
    demosaic(rough_frame(40, 40), method="bilinear").save("a.h5", binning=2)
    read_export(Path("a.h5")).save("b.npz", binning=2)
    made = read_provenance(Path("b.npz"))
    assert (made.settings["binning"], made.region, made.method, made.frame.gain_db) == (
        4,
        (0, 0, 10, 10),
        "bilinear",
        6,
    )


def test_half_precision_keeps_the_angle_in_range_and_refuses_overflow():
    doubled_rad = 2 * np.radians([[179.99, 179.9, 0.01, 130.03]])
    ones = np.ones((1, 4))
    PolarImage.from_stokes(ones, np.cos(doubled_rad) / 1000, np.sin(doubled_rad) / 1000).save("a.npz", half=True)
    values = stored("a.npz")
    assert {each.dtype.name for each in values.values()} == {"float16", "uint8"}
    assert values["aop"].ravel().tolist() == pytest.approx([0, 179.875, 0.01, 130], abs=1e-4)
    assert read_export(Path("a.npz")).aop[0, 3, 0] == pytest.approx(130.03, abs=0.02)
    with pytest.raises(InputError, match="ends at 65504"):
        PolarImage.from_stokes(7e4 * ones, ones, ones).save("b.npz", half=True)
    assert [path.name for path in Path().iterdir()] == ["a.npz"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--bin 0", "whole number"),
        ("--bin 2 --products all", "mix its angles"),
        ("--bin 99", "Bin by less"),
        ("--half --products raw", "own type"),
        ("--half --products channels", "Add stokes"),
        ("--half --products raw,channels,dolp,aop --format hdf5", "Add stokes"),
        ("--half --format mat", "cannot hold half"),
        ("--compress --format figure", "for numbers"),
    ],
)
def test_what_cannot_shrink_is_refused(options, words, capsys):
    tifffile.imwrite("a.tif", rough_frame(40, 40).pixels)
    assert main([*CONVERT, "a.tif", *options.split()]) == 1
    assert words in capsys.readouterr().err
    assert not list(Path().glob("out/*"))


def test_the_size_is_planned_and_recognised(capsys):
    tifffile.imwrite("a.tif", rough_frame().pixels)
    reading = ImportPreset(layout="imx250myr", bits=12)
    settings = ExportSettings(method="bilinear", importing=reading, half=True, binning=2)
    plan = plan_batch([Path("a.tif")], Path("out"), settings)
    assert main(convert_command([Path("a.tif")], Path("out"), settings, None).replace("'", "").split()[1:]) == 0
    assert Path("out/a.npz").stat().st_size == pytest.approx(plan.size_bytes, rel=0.1)
    assert not plan_batch([Path("a.tif")], Path("out"), settings).frames_left
    assert main([*CONVERT, "a.tif"]) == 1
    assert "other settings (binning, half)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("method", "size"),
    [("bilinear", SizeOptions(binning=2)), ("wiener", SizeOptions()), ("wiener", SizeOptions(True, True, 3))],
)
def test_parts_equal_the_whole_bit_for_bit(method, size, all_are_large):
    frame = rough_frame(seed=size.binning)
    products = ["channels", "stokes", "dolp", "aop"] + ["raw"] * (size.binning == 1)
    whole = ExportFrame.of(demosaic(frame, method=method), products, None, size=size)
    parted = ExportFrame.of(demosaic_in_parts(frame, method=method), products, None, size=size)
    assert parted.provenance == whole.provenance
    strips = list(parted.strips())
    assert [rows.start for rows, _ in strips] == list(range(0, 531 // size.binning, 256))
    assert not parted.is_whole
    for name, values in whole.arrays.items():
        np.testing.assert_array_equal(np.concatenate([arrays[name] for _, arrays in strips]), values)
        np.testing.assert_array_equal(parted.arrays[name], values)


def test_every_format_takes_a_frame_in_parts(all_are_large):
    frame = replace(rough_frame(300, 24), gain_db=None)
    tifffile.imwrite("a.tif", frame.pixels)
    assert main([*CONVERT, "a.tif", "--format", ",".join(numeric_formats())]) == 0
    whole = demosaic(frame, method="bilinear")
    for each in numeric_formats().values():
        image = read_export(Path(f"out/a{each.suffix}"))
        np.testing.assert_allclose(image.channels, whole.channels, atol=1e-4 * (each.name == "png16"))
        np.testing.assert_array_equal(image.validity, whole.validity)


def test_a_lone_format_streams_frames_of_any_size_and_progress_never_falls(monkeypatch):
    monkeypatch.setattr(preparing, "MIN_PARTED_PIXELS", 0)
    monkeypatch.setattr(running, "MIN_OVERLAPPED_PIXELS", 0)
    monkeypatch.setattr(running, "demosaic", None)
    frames, shown = [rough_frame(seed=seed) for seed in range(3)], []
    tifffile.imwrite("a.tif", np.stack([frame.pixels for frame in frames]), photometric="minisblack")
    settings = ExportSettings(("hdf5",), method="bilinear", importing=ImportPreset(layout="imx250myr", bits=12))
    assert not run_batch(plan_batch([Path("a.tif")], Path("out"), settings), progress=shown.append).failures
    assert (shown, shown[-1], len(set(shown))) == (sorted(shown), 1, 9)
    for index, frame in enumerate(frames):
        whole = demosaic(frame, method="bilinear")
        np.testing.assert_array_equal(read_export(Path("out/a.h5"), index).channels, whole.channels)


def test_a_fault_in_a_late_strip_leaves_no_file(all_are_large, capsys):
    samples = np.full((600, 16), 0.5, np.float32)
    samples[590, 3] = np.nan
    tifffile.imwrite("a.tif", samples)
    assert main(["convert", "a.tif", "--layout", "imx250mzr", "--method", "bilinear", "-o", "out"]) == 1
    assert "NaN" in capsys.readouterr().err
    assert not list(Path().glob("out/*"))


@pytest.fixture
def overlapped_plan(monkeypatch):
    monkeypatch.setattr(running, "MIN_OVERLAPPED_PIXELS", 0)
    write_clip(Path("clip.tif"), 12)
    return lambda: plan_batch(
        [Path("clip.tif")], Path("out"), ExportSettings(method="bilinear", formats=("npz", "hdf5"))
    )


def test_solving_goes_on_while_the_disk_is_busy(overlapped_plan, monkeypatch):
    second_is_solved = threading.Event()

    def solve(frame, **how):
        if frame.frame_id == 1:
            second_is_solved.set()
        return demosaic(frame, **how)

    plan, waits = overlapped_plan(), []
    monkeypatch.setattr(running, "demosaic", solve)
    monkeypatch.setattr(writing, "sync_folder", lambda _: waits.append(second_is_solved.wait(20)))
    assert [(each.status, each.files) for each in run_batch(plan).outcomes] == [("written", 12), ("written", 1)]
    assert waits == [True] * 13
    assert [read_provenance(path).source_frame for path in sorted(Path("out/clip").iterdir())] == list(range(12))


def test_a_cancelled_overlapped_batch_counts_its_files_and_resumes(overlapped_plan):
    cancel = threading.Event()
    report = run_batch(overlapped_plan(), progress=lambda done: done > 0.3 and cancel.set(), cancel=cancel)
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert report.cancelled
    assert [(each.status, each.files) for each in report.outcomes] == [("cancelled", len(files)), ("cancelled", 0)]
    assert not [each.name for each in threading.enumerate() if each.name.startswith(("reading", "writing", "flush"))]
    assert [each.files for each in run_batch(overlapped_plan()).outcomes] == [12 - len(files), 1]


def test_a_disk_that_fills_while_flushing_fails_the_output(overlapped_plan, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space")

    plan = overlapped_plan()
    monkeypatch.setattr(os, "fsync", full)
    outcomes = run_batch(plan).outcomes
    assert all(each.status == "failed" and each.message.endswith("choose another folder.") for each in outcomes)
    assert not [path for path in Path("out").rglob("*") if path.is_file()]


def test_a_damaged_output_is_not_finished(capsys):
    tifffile.imwrite("a.tif", rough_frame(64, 64).pixels)
    command = [*CONVERT, "a.tif", "--format", "npz,hdf5"]
    assert main(command) == 0
    for path in Path("out").iterdir():
        with path.open("r+b") as file:
            file.seek(40_000)
            file.write(bytes(4096))
    assert main(command) == 1
    assert capsys.readouterr().err.count("is damaged") == 2
    assert main([*command, "--overwrite"]) == 0
    assert main(command) == 0


def test_only_a_dead_runs_files_are_removed():
    tifffile.imwrite("a.tif", rough_frame(16, 16).pixels)
    Path("out").mkdir()
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as other:
        others = Path(f"out/.partial-{writing.computer_tag()}-{other.pid}-0123abcd.npz")
        remote, old, users = (
            Path("out/.partial-" + end) for end in ("zzzzzz-1-0123abcd.h5", "0123456789ab.h5", "notes")
        )
        own = writing.partial_path(Path("out"), ".npz")
        for path in (others, remote, old, users, own):
            path.touch()
        for path in (others, old, users, own):
            os.utime(path, (0, path.stat().st_mtime - MIN_IDLE_S - 60))
        remove_leftovers(Path("out"))
        assert set(Path("out").iterdir()) == {others, remote, users, own}
        other.kill()
    assert main([*CONVERT, "a.tif"]) == 0
    assert set(Path("out").iterdir()) == {remote, users, own, Path("out/a.npz")}


@pytest.mark.parametrize("method", ["bilinear", "wiener"])
def test_a_binned_image_is_measured_on_all_its_pixels_and_keeps_its_clipping(method):
    angles, places = np.radians(np.tile([[90, 45], [135, 0]], (48, 48))), np.arange(96)
    light = 0.25 * (1 + 0.8 * np.cos(2 * angles))

    def binned_image(values):
        frame = RawFrame.from_array(np.rint(4095 * values.clip(0, 1)).astype(np.uint16), "imx250mzr", white_level=4095)
        return binned(demosaic(frame, method=method), 4)

    glints = binned_image(light * np.where(np.outer(places % 8 < 2, places % 8 < 2), 3.2, 1))
    assert measure(glints, (8, 8, 8, 8)).marks[0] & Invalid.CLIPPED
    stripes = binned_image(light * (1 + 0.5 * np.sin(2 * np.pi * (places + 0.5) / 8)))
    assert measure(stripes, (8, 8, 8, 8)).dolp == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr"])
def test_detail_between_the_blocks_of_a_binned_image_leaves_its_intervals_narrow_and_true(layout):
    random, places = np.random.default_rng(0), np.arange(256)
    checks = 1 + 0.9 * np.outer(*[np.sin(2 * np.pi * (places + 0.5) / 16)] * 2)
    light = 0.1 * checks * (1 + 0.3 * np.cos(2 * np.radians(np.tile([[90, 45], [135, 0]], (128, 128)))))
    frame = RawFrame.from_array(random.poisson(4095 * light).astype(np.uint16), layout, white_level=4095)
    image = binned(demosaic(frame, method="bilinear"), 8)
    found = [measure(image, (x, y, 4, 4)) for x in range(2, 28, 4) for y in range(2, 28, 4)]
    low, high = np.concatenate([each.dolp_interval for each in found]).T
    assert not any(each.marks.any() for each in found)
    assert np.mean((low < 0.3) & (high > 0.3)) > 0.9
    assert np.median(high - low) < 0.06


def test_an_archive_whose_ending_is_damaged_is_not_whole():
    demosaic(rough_frame(), method="bilinear").save("a.npz")
    content = Path("a.npz").read_bytes()
    for start in range(len(content) - 100, len(content) - 16, 4):
        Path("a.npz").write_bytes(content[:start] + bytes(16) + content[start + 16 :])
        if not main(["verify", "a.npz"]):
            assert read_provenance(Path("a.npz")).method == "bilinear"


@pytest.mark.parametrize("options", [("--format", "png16"), ("--half", "--products", "channels,stokes")])
def test_rounded_channels_of_a_fit_keep_its_uncertainty(options):
    Path("set").mkdir()
    for angle in (0, 60, 120):
        light = np.random.default_rng(angle).normal(1200 + 360 * np.cos(np.radians(2 * angle)), 30, (64, 64))
        tifffile.imwrite(f"set/x_{angle}deg.tif", np.rint(light).astype(np.uint16))
    assert not main(["convert", "set", "--bits", "12", "-o", "out", *options])
    found = measure(read_export(next(path for path in Path("out").iterdir() if path.is_file())))
    # Three even angles give S1 the noise of 4/3 × √1.5 samples, and S0 is 2400.
    assert found.dolp_uncertainty == pytest.approx(30 * 4 / 3 * 1.5**0.5 / 2400 / 64, rel=0.2)
