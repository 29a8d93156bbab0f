"""A damaged EXR file gets one line, and none from the library."""

import os
import re

import numpy as np
import OpenEXR
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import open_input
from polarlab.processing.storage.library_output import without_lines


def test_the_library_prints_nothing(tmp_path, capfd):
    rng, path = np.random.default_rng(0), tmp_path / "a.exr"
    layers = {name: rng.integers(0, 9, (64, 64)).astype("f4") for name in ("S0", "S1", "S2")}
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, layers).write(str(path))
    whole = path.read_bytes()
    for content in (whole[:2000] + bytes(500) + whole[2500:], whole[:30] + bytes(60) + whole[90:], whole[:100]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"), open_input(path) as opened:
            opened[0]
    assert tuple(capfd.readouterr()) == ("", "")


def test_other_lines_are_passed_on(capfd):
    with without_lines(re.compile(b"noise")):
        os.write(2, b"noise\nnews\n")
    assert capfd.readouterr().err == "news\n"
