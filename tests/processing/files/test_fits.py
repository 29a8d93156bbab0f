"""Raw frames in FITS files."""

import numpy as np
import pytest
from astropy.io import fits

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from support.containers import clip, save_fits, saved, stored


def test_fits_scales_apply_and_rounded_or_missing_samples_are_refused(tmp_path):
    frame = clip(1, dtype="i2")[0]
    unit = fits.PrimaryHDU(frame)
    unit.header.update(BSCALE=0.5, BZERO=10)
    unit.writeto(tmp_path / "scaled.fits")
    assert np.array_equal(stored(tmp_path / "scaled.fits", row_order="top-down"), frame / 2 + 10)
    fits.writeto(tmp_path / "blank.fits", frame, fits.Header({"BLANK": 65}))
    save_fits(tmp_path / "rounded.fits", {"RAW": np.float32(frame / 255)}, fits.CompImageHDU)
    save_fits(
        tmp_path / "smooth.fits", {"RAW": frame}, fits.CompImageHDU, compression_type="HCOMPRESS_1", hcomp_scale=4
    )
    for name, cause in (("blank", "missing"), ("rounded", "lossy"), ("smooth", "lossy")):
        with pytest.raises(InputError, match=cause):
            stored(tmp_path / f"{name}.fits", row_order="top-down")


@pytest.mark.parametrize("keyword", [b"NAXIS", b"NAXIS2", b"TFIELDS"])
def test_a_fits_header_with_absurd_counts_is_refused_at_once(tmp_path, keyword):
    content = (path := saved(tmp_path, "rice.fits", RAW=clip())).read_bytes()
    place = content.rindex(keyword.ljust(8) + b"= ") + 10
    path.write_bytes(content[:place] + b"999999999".rjust(20) + content[place + 20 :])
    with pytest.raises(InputError, match="damaged"):
        stored(path)


@pytest.mark.parametrize("way", ["top-down", "bottom-up"])
def test_rows_run_as_the_file_says_or_else_as_the_user_does(tmp_path, way):
    frames = clip()
    rows = frames[:, ::-1] if way == "bottom-up" else frames
    save_fits(path := tmp_path / "says.fits", {"RAW": rows}, rows=way.upper())
    for stated in (None, "top-down", "bottom-up"):
        assert np.array_equal(stored(path, row_order=stated), frames)
    fits.writeto(path := tmp_path / "silent.fit", rows)
    with pytest.raises(InputError, match="--row-order"):
        stored(path)
    with open_input(path, ImportPreset(layout="imx250mzr", row_order=way)) as opened:
        assert np.array_equal(opened[1].pixels, frames[1])
        assert not opened.unused_options(opened[1])
    fits.writeto(path := tmp_path / "last.fits", rows.transpose(1, 2, 0))
    assert np.array_equal(stored(path, axes="HWN", row_order=way), frames)
