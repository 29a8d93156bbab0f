from dataclasses import replace

import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.recipe import Recipe

MONO = "stage1-mono-random"


def saved_with(folder, **changes):
    save_design(path := folder / "odd.npz", replace(load_design(MONO), **changes))
    return path


def odd_decoder(kind):
    whole = load_design(MONO).decoder_onnx
    spoiled = {"empty": b"", "text": b"no network", "cut": whole[: len(whole) // 2]}
    return spoiled[kind] if kind in spoiled else load_design(kind).decoder_onnx


@pytest.mark.parametrize("kind", ["empty", "text", "cut", "stage1-rgb-random"])
def test_a_damaged_or_foreign_decoder_gives_one_line(tmp_path, capfd, kind):
    design = load_design(saved_with(tmp_path, decoder_onnx=odd_decoder(kind)))
    with pytest.raises(InputError, match=r"^The decoder in .*odd\.npz is damaged.*$"):
        design.decode(np.ones((1, 32, 32)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("distance_um", [np.nan, 0.0, -10_000.0])
def test_impossible_distances_are_refused(tmp_path, distance_um):
    with pytest.raises(InputError, match="is damaged"):
        load_design(saved_with(tmp_path, distances_um=np.full(2, distance_um)))


@pytest.mark.parametrize(
    ("decoder", "changes", "words"),
    [
        ("cut", {}, "The decoder in"),
        ("stage1-rgb-random", {}, "The decoder in"),
        (MONO, {"sensor_px": 64}, r"mask cells a side.*sensor_px = \d+"),
        (MONO, {"decoder": "paper"}, "has decoder = gated"),
    ],
)
def test_a_start_that_does_not_fit_gives_one_line(tmp_path, decoder, changes, words):
    pytest.importorskip("onnx")
    pytest.importorskip("torch")
    from polarlab.processing.metaoptics.training.loop import train_design

    start = saved_with(tmp_path, decoder_onnx=odd_decoder(decoder))
    values = load_design(MONO).recipe.model_dump() | {"start_from": str(start), "steps": 1, "scenes": 20}
    with pytest.raises(InputError, match=f"^.*{words}.*$"):
        train_design(Recipe.model_validate(values | changes))
