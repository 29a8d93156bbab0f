"""DNG files for tests, with tags by name."""

import imagecodecs
import numpy as np
import tifffile

_TYPES = {"BlackLevel": "2I", "BlackLevelDeltaH": "2i", "BlackLevelDeltaV": "2i", "CFAPattern": "B", "OpcodeList2": "B"}
_VERSION = (50706, "B", 4, (1, 4, 0, 0), True)


def write_dng(path, pixels, *, thumbnail=False, jpeg=None, options=None, **tags):
    """`jpeg` turns a tile of 32×32 into its stream. Fractions are stored in quarters."""
    tags = {"CFARepeatPatternDim": (2, 2), "CFAPattern": (0, 1, 1, 2)} | tags
    extra = []
    for name, value in tags.items():
        kind, values = _TYPES.get(name, "H"), np.ravel(value).tolist()
        stored = [part for each in values for part in (round(4 * each), 4)] if kind[0] == "2" else values
        extra.append((tifffile.TIFF.TAGS[name], kind, len(values), stored, True))
    options = {"photometric": "cfa", "metadata": None} | (options or {})
    data = pixels
    if jpeg:
        height, width = pixels.shape
        padded = np.pad(pixels, ((0, -height % 32), (0, -width % 32)))
        data = (
            bytes(jpeg(padded[y : y + 32, x : x + 32].copy()))
            for y in range(0, height, 32)
            for x in range(0, width, 32)
        )
        options |= {"shape": pixels.shape, "dtype": pixels.dtype, "tile": (32, 32), "compression": "jpeg"}
        options.setdefault("bitspersample", 8 * pixels.itemsize)
    with tifffile.TiffWriter(path) as file:
        if thumbnail:
            first = [_VERSION, *(each for each in extra if each[0] == 274)]
            file.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=first, metadata=None)
            file.write(data, extratags=[each for each in extra if each[0] != 274], **options)
        else:
            file.write(data, extratags=[_VERSION, *extra], **options)
    return path


def lossless_jpeg(tile, components=1):
    """Cameras code a row's even and odd pixels as two components."""
    shaped = tile.reshape(len(tile), -1, components)
    return imagecodecs.jpeg8_encode(shaped, lossless=True, bitspersample=16)
