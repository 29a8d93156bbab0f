"""Which sample value is white, in a file that does not say."""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.core.words import in_words
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import StoredMosaic

# With this many different values, low bits that are all zero are no coincidence.
_TELLING_LEVELS = 16
_USUAL_DEPTHS = (8, 10, 12, 14, 16)
_MIN_PLATEAU_SAMPLES = 8
_MAX_SHARE_OF_WHITE = 2.0
_MAX_GLINT = 16.0
_MAX_GLINT_AREA = 0.01
# A flat field lifts some counts past the sensor's top code.
_MAX_OVERSHOOT = 1.25


class BitsNeededError(InputError):
    """The samples fit more than one bit depth, so the user must state it."""


def require_valid_bits(bits: int | None) -> None:
    if bits is not None and not 8 <= bits <= 16:
        raise InputError(f"A depth of {bits} bits is not supported. State a depth from 8 to 16.")


def stated_white_level(pixels: Array, stored: StoredMosaic, preset: ImportPreset) -> float:
    """By what the file states, then the user, and only then by the samples."""
    bits, alignment = preset.bits, preset.alignment
    # Most programs state the whole range of a 16-bit sample, whatever the camera's depth.
    if stored.bits and (stored.bits != 16 or pixels.itemsize > 2):
        return 2.0**stored.bits - 1
    if stored.white_level and stored.white_level != 2**16 - 1:
        return stored.white_level
    if pixels.dtype == np.uint8:
        return 255.0
    if pixels.dtype.kind == "f":
        return _white_of_floats(pixels, preset)
    if stored.pixel_format and (format_bits := PixelFormat.parse(stored.pixel_format).bits) < 16:
        bits, alignment = format_bits, alignment or ("right" if pixels.max() < 2**format_bits else None)
    if bits is None:
        return _unstated_white(pixels)
    return _aligned_white(pixels, bits, alignment) if alignment else _white_at_depth(pixels, bits)


def require_within_white(stored: StoredMosaic, white_level: float, index: int, preset: ImportPreset) -> None:
    """For one frame of many, whose white level others have decided."""
    pixels = stored.pixels
    if stored.white_level and stored.white_level == white_level:
        return
    if pixels.dtype.kind == "f":
        is_beyond = (
            _is_in_counts(pixels, preset.bits) if white_level == 1 else pixels.max() > _MAX_OVERSHOOT * white_level
        )
    else:
        is_beyond = white_level < 2**15 and pixels.max() > white_level
    if is_beyond:
        raise BitsNeededError(
            f"Frame {index} reaches {pixels.max():g}, above the others' white of {white_level:g}. "
            + ("Save all frames on one scale." if white_level == 1 else "State the depth with --bits and --alignment.")
        )


def _white_of_floats(pixels: Array, preset: ImportPreset) -> float:
    if not _is_in_counts(pixels, preset.bits):
        return 1.0
    bits, brightest = preset.bits, float(pixels.max())
    if brightest > _MAX_OVERSHOOT * 2**16:
        raise InputError(f"Its floats reach {brightest:g}, beyond the counts of 16 bits. Scale them to 0..1.")
    codes = np.rint(np.clip(pixels, 0, 2**16 - 1, dtype=np.float32)).astype(np.uint16)
    if bits is None:
        raise BitsNeededError(
            f"Its floats reach {brightest:g}, so they are counts, and white is not at 1. {_depth_advice(codes)}"
        )
    if 2**bits - 1 < brightest <= _MAX_OVERSHOOT * 2**bits and preset.alignment != "left":
        return 2.0**bits - 1
    return _aligned_white(codes, bits, preset.alignment) if preset.alignment else _white_at_depth(codes, bits)


def _is_in_counts(pixels: Array, bits: int | None) -> bool:
    """Up to a few times white, they may be overexposed shares, which get marked, or the counts of a dark frame."""
    brightest = pixels.max()
    if bits is None or not _MAX_SHARE_OF_WHITE < brightest <= _MAX_GLINT:
        return bool(brightest > _MAX_GLINT)
    return bool(np.mean(pixels > _MAX_SHARE_OF_WHITE) > _MAX_GLINT_AREA or (pixels == np.rint(pixels)).all())


def _unstated_white(pixels: Array) -> float:
    if pixels.dtype != np.uint16:
        raise BitsNeededError(f"Its {pixels.dtype} samples do not say which value is white. {_depth_advice(pixels)}")
    brightest, padding = int(pixels.max()), _padding_bits(pixels)
    if brightest < 2**14:
        # Empty low bits do not settle it: 10 bits may as well be padded to 14.
        left = f" Its low bits are empty, so if it is dim and aligned left, use --bits {16 - padding} --alignment left."
        raise BitsNeededError(
            f"No sample of this 16-bit file is above {brightest}, so it may have fewer bits. {_depth_advice(pixels)}"
            + left * (padding > 0 and not _is_at_padded_top(pixels))
        )
    return float(2**16 - 2**padding)


def _depth_advice(pixels: Array) -> str:
    """It names no depth that the samples rule out."""
    brightest = int(pixels.max())
    if depth := _saturated_depth(pixels, brightest):
        return f"They pile up where {depth} bits saturate. State --bits {depth}."
    if fitting := [f"--bits {bits}" for bits in _USUAL_DEPTHS if brightest < 2**bits]:
        return f"State the camera's depth with {in_words(fitting, 'or')}."
    return "They pass 16 bits, so save them as floats with white at 1."


def _white_at_depth(pixels: Array, bits: int) -> float:
    """The samples show the alignment."""
    brightest, step = int(pixels.max()), 2 ** (16 - bits)
    if brightest < 2**bits and not _is_dark_and_left_aligned(pixels, bits):
        _require_unsaturated_below(pixels, bits, f"has not {bits}")
        if (
            may_be_dark_and_left_aligned(pixels, 2**bits - 1)
            and _padding_bits(pixels)
            and not _is_at_padded_top(pixels)
        ):
            raise BitsNeededError(
                f"Its low bits are empty, so it may be {bits} bits aligned left and dim, or fewer bits padded to "
                f"{bits}. Add --alignment left for the first, or --alignment right for the second."
            )
        return _right_aligned_white(pixels, bits)
    if brightest < 2**16 and _used_bits(pixels) % step == 0:
        return float(2**16 - step)
    may_be_left = brightest < 2**16 and not _saturated_depth(pixels, brightest)
    raise BitsNeededError(
        f"Its samples reach {brightest}, which does not fit {bits} bits. {_depth_advice(pixels)}"
        + f" If the {bits} bits were stretched to fill 16, add --alignment left instead." * may_be_left
    )


def _right_aligned_white(pixels: Array, bits: int) -> float:
    """The top code of a coarser depth that is padded to this one lies too far below white to count as clipped."""
    brightest = int(pixels.max())
    is_short_of_white = 2 ** (bits - 1) < brightest <= 2**bits - 2 ** (bits - 10) and _is_at_padded_top(pixels)
    return float(brightest if is_short_of_white else 2**bits - 1)


def _is_at_padded_top(pixels: Array) -> bool:
    """Whether the samples stop at the last code that their empty low bits allow within some depth."""
    brightest = int(pixels.max())
    steps = {2**bits - brightest for bits in _USUAL_DEPTHS[1:]} & {4, 16, 64, 256}
    return pixels.dtype == np.uint16 and bool(steps) and 2 ** _padding_bits(pixels) in steps


def _aligned_white(pixels: Array, bits: int, alignment: str) -> float:
    brightest, step = int(pixels.max()), 2 ** (16 - bits)
    if alignment == "right" and brightest < 2**bits:
        return _right_aligned_white(pixels, bits)
    is_padded = _used_bits(pixels) % step == 0
    # Some programs fill the low bits with copies of the high ones.
    if alignment == "left" and brightest < 2**16 and (brightest >= 2**bits or is_padded):
        if not is_padded:
            _require_unsaturated_below(pixels, 16, "is not aligned left")
        return float(2**16 - (step if is_padded else 1))
    raise BitsNeededError(
        f"Its samples, which reach {brightest}, are not {bits} bits aligned {alignment}. Correct --bits or --alignment."
    )


def _require_unsaturated_below(pixels: Array, bits: int, conclusion: str) -> None:
    brightest = int(pixels.max())
    if (depth := _saturated_depth(pixels, brightest)) and depth < bits:
        raise BitsNeededError(
            f"Its samples pile up at {brightest}, where {depth} bits saturate, so it {conclusion}. "
            f"State --bits {depth}, with no alignment."
        )


def _saturated_depth(pixels: Array, brightest: int) -> int | None:
    """The depth at whose top the samples stop, if more of them lie there than in the codes just below."""
    depth = next((bits for bits in _USUAL_DEPTHS[:-1] if 2**bits - 2 <= brightest < 2**bits), None)
    if depth is None:
        return None
    at_top = int(np.count_nonzero(pixels == brightest))
    just_below = int(np.count_nonzero(pixels >= brightest - 4)) - at_top
    return depth if at_top >= max(_MIN_PLATEAU_SAMPLES, 2 * just_below) else None


def may_be_dark_and_left_aligned(pixels: Array, white_level: float) -> bool:
    """Whether samples that were read as right-aligned have the empty low bits of left-aligned ones."""
    if pixels.dtype != np.uint16 or white_level >= 2**15:
        return False
    used = _used_bits(pixels)
    return used != 0 and used % (2**16 // (int(white_level) + 1)) == 0


def _is_dark_and_left_aligned(pixels: Array, bits: int) -> bool:
    """Noise fills a sensor's lowest bit, so three neighbouring codes above empty bits show where that bit lies."""
    step = 2 ** (16 - bits)
    if pixels.dtype != np.uint16 or step == 1 or _used_bits(pixels) % step:
        return False
    # A frame that stops at the last code below 2**bits has saturated there: it is a coarser one, aligned right.
    if pixels.max() == 2**bits - step:
        return False
    occurs = _occurring(pixels)[::step]
    return bool((occurs[:-2] & occurs[1:-1] & occurs[2:]).any())


def _occurring(pixels: Array) -> Array:
    occurs = np.zeros(2**16, bool)
    occurs[pixels] = True
    return occurs


def _used_bits(pixels: Array) -> int:
    return int(np.bitwise_or.reduce(pixels, axis=None))


def _padding_bits(pixels: Array) -> int:
    """How many low bits left-alignment has left empty."""
    used = _used_bits(pixels)
    padding = next((count for count in (8, 6, 4, 2) if used % 2**count == 0), 0)
    if not padding:
        return 0
    occurs = _occurring(pixels)
    return padding if occurs.sum() >= _TELLING_LEVELS or occurs[2**16 - 2**padding] else 0
