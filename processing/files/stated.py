"""What the user states about a file, against what the file records of itself."""

from collections.abc import Set
from dataclasses import replace

from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.images.image import BAYER_PLANES, PolarImage
from polarlab.processing.storage.names import listed

ARRAY_KEYS = ("axes", "array", "row_order")
_HEADERLESS_KEYS = ("size", "pixel_format", "byte_order", "header_bytes", "trailer_bytes")


def black_level_over(recorded: float, preset: ImportPreset) -> float:
    """A stated level replaces a recorded one, unless it comes with the description of some other file."""
    is_for_others = preset.layout or preset.tiles or preset.size
    return recorded if preset.black_level is None or is_for_others else preset.black_level


def with_stated_black(frame: RawFrame, preset: ImportPreset) -> RawFrame:
    """A dark frame, a calibration or a merge has already dealt with black."""
    black_level = black_level_over(frame.black_level, preset)
    is_settled = black_level == frame.black_level or frame.dark_subtracted or frame.correction or frame.merged
    return frame if is_settled else replace(frame, black_level=black_level)


def unused_options(
    preset: ImportPreset, item: RawFrame | PolarImage, followed: Set[str] = frozenset(), *, headerless: bool = False
) -> str:
    """A sentence on the options that were not followed in reading an item, or nothing. One that agrees is followed."""
    if preset == ImportPreset():
        return ""
    mosaic = item if isinstance(item, RawFrame) else item.frame_metadata
    settings = {} if isinstance(item, RawFrame) else item.settings
    layout = str(mosaic.layout if mosaic else MONO)
    white, black = (getattr(mosaic, key) if mosaic else settings.get(key) for key in ("white_level", "black_level"))
    bits = preset.bits or 16
    left_aligned = (2**16 - 1, 2**16 - 2 ** (16 - bits))
    is_padded_top = white in {2**bits - 2**padding for padding in (2, 4, 6, 8) if bits - padding >= 8}
    is_followed = {
        "layout": preset.layout == layout or BAYER_PLANES in settings,
        "tiles": "tiles_deg" in settings,
        "angles": "angles_deg" in settings,
        "bits": headerless
        or is_padded_top
        or white in (2**bits - 1, *(left_aligned if preset.alignment else left_aligned[1:])),
        "alignment": headerless
        or is_padded_top
        or white in (left_aligned if preset.alignment == "left" else (2**bits - 1,)),
        "black_level": preset.black_level == black,
    } | dict.fromkeys(_HEADERLESS_KEYS, headerless)
    unused = [key for key in is_followed if not (is_followed[key] or key in followed or getattr(preset, key) is None)]
    idle = [key for key in ARRAY_KEYS if key not in followed and getattr(preset, key)]
    without_use = f"It leaves no such choice, so {_not_used(idle)}" if idle else ""
    if not unused:
        return without_use
    known = {
        "layout": f"the layout that it records, {layout}, and not {preset.layout}"
        if mosaic
        else "all four angles at every pixel",
        "bits": white is not None and f"white at {white:g}",
        "black_level": black is not None and f"black at {black:g}",
    }
    if isinstance(item, RawFrame) and item.dark_subtracted:
        known["black_level"] = "its own dark frame subtracted"
    facts = [fact for key in unused if (fact := known.get(key))]
    read_with = f" Read with {'; '.join(facts)}." if facts else ""
    return f"It describes itself, so {_not_used(unused + idle)}{read_with}"


def _not_used(keys: list[str]) -> str:
    flags = listed([f"--{key.replace('_', '-')}" for key in keys], len(keys))
    return f"{flags} {'is' if len(keys) == 1 else 'are'} not used."
