"""Raw frames in JPEG 2000 files."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from support.containers import clip, stored


@pytest.mark.parametrize("seed", range(20))
def test_jpeg_2000_opens_exactly_when_nothing_was_lost(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = clip(1, 96, 130)[0] if seed % 2 else rng.integers(0, 4096, (96, 130), np.uint16)
    settings = {
        "progression": ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL")[seed % 5],
        "num_resolutions": int(rng.integers(1, 5)),
        "codeblock_size": [(16, 16), (64, 64), (8, 32)][rng.integers(3)],
        "precinct_size": [None, (64, 64)][rng.integers(2)],
        "tile_size": [None, (64, 64), (80, 48)][rng.integers(3) * (seed % 2)],  # Pillow spoils 16-bit tiles.
        "quality_layers": [[0], [20, 8, 0], [8, 4], [3]][rng.integers(4)],
    }
    path = tmp_path / ("a.j2k" if seed % 3 else "a.jp2")
    Image.fromarray(frame).save(path, **{key: value for key, value in settings.items() if value})
    if np.array_equal(imagecodecs.jpeg2k_decode(path.read_bytes()), frame):
        assert np.array_equal(stored(path), frame)
    else:
        with pytest.raises(InputError, match="lossy"):
            stored(path)


def test_jpeg_2000_states_its_depth_and_the_irreversible_kind_is_refused(tmp_path):
    frame, path = clip(1, dtype="u2")[0] * 16, tmp_path / "a.jp2"
    path.write_bytes(imagecodecs.jpeg2k_encode(frame, bitspersample=12, reversible=True))
    with open_input(path, ImportPreset(layout="imx250mzr")) as opened:
        assert opened[0].white_level == 4095
        assert np.array_equal(opened[0].pixels, frame)
    Image.fromarray(frame).save(path, irreversible=True)
    with pytest.raises(InputError, match="lossy"):
        stored(path)
