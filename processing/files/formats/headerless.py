"""Camera buffers that were written to a file as they came, one after another."""

from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.files.evidence import veto_unless
from polarlab.processing.files.evidence.spare_bytes import spare_bytes
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import Stack, StoredMosaic, read_bytes

SENSOR_SIZES = ((2448, 2048), (2464, 2056), (2448, 2050), (4096, 3000), (4112, 3008), (1224, 1024), (1232, 1028))
_FORMATS = ("Mono8", "Mono10p", "Mono12p", "Mono12Packed", "Mono16")


class SizeNeededError(InputError):
    """A headerless file's size and pixel format are not stated, or do not fit."""


def fitting_sizes(byte_count: int, size: tuple[int, int] | None = None) -> list[tuple[tuple[int, int], str, int]]:
    """(size, pixel format, frames) that fill these bytes, of `size` and of known sensors. The fewest frames first."""
    fits = []
    for each in dict.fromkeys((*([size] if size else []), *SENSOR_SIZES)):
        for name in _FORMATS:
            frames, rest = divmod(byte_count, PixelFormat.parse(name).byte_count(*each))
            if frames > 0 and not rest:
                fits.append((each, name, frames))
    return sorted(fits, key=lambda fit: (fit[0] != size, fit[2]))


def open_headerless(path: Path, preset: ImportPreset) -> Stack:
    start = preset.header_bytes or 0
    byte_count = max(path.stat().st_size - start, 0)
    if preset.size is None or preset.pixel_format is None:
        raise SizeNeededError(
            "A headerless file does not say its size or pixel format. State both with --size WxH --pixel-format NAME."
            + _suggestion(byte_count, preset.size, None)
        )
    (width, height), form = preset.size, PixelFormat.parse(preset.pixel_format)
    _require_agreement(form, preset.parsed_layout)
    frame_bytes = form.byte_count(width, height)
    stride = frame_bytes + (preset.trailer_bytes or 0)
    count, rest = divmod(byte_count, stride)
    spare = spare_bytes(path, form, preset.size)
    if rest or not count:
        with_trailer = f" and its trailer {preset.trailer_bytes}" if preset.trailer_bytes else ""
        raise SizeNeededError(
            f"A {width}×{height} {form.name} frame takes {frame_bytes} bytes{with_trailer}, which does not fit its "
            f"{byte_count}. Unless the file is cut short, correct --size, --pixel-format, --header-bytes or "
            "--trailer-bytes." + (f" {spare.advice}" if spare else _suggestion(byte_count, preset.size, form))
        )
    if spare and bool(start) != bool(preset.trailer_bytes) and spare.place != ("header" if start else "trailer"):
        with veto_unless(preset.insist):
            raise SizeNeededError(spare.advice)
    if preset.byte_order == "big" and form.packing:
        raise SizeNeededError(f"{form.name} is packed, so its bytes have one order. Leave out --byte-order.")

    def read(index: int) -> StoredMosaic:
        pixels = form.unpack(read_bytes(path, start + index * stride, frame_bytes), width, height)
        if preset.byte_order == "big":
            pixels.byteswap(inplace=True)
        planes, bits = pixels.reshape(height, width, -1), form.bits if form.packing else None
        return StoredMosaic(planes, bits, pixel_format=form.name, cfa=form.bayer_order if form.angles_deg else None)

    return Stack(count, read, is_headerless=True, angles_deg=form.angles_deg)


def _require_agreement(form: PixelFormat, layout: Layout | None) -> None:
    """Colour read as mono, or in the wrong order, looks plausible. A crop through a cell has no Bayer name."""
    if layout is None or not form.bayer_order or form.angles_deg:
        return
    advice = f"Correct --layout or, if it is right, use --pixel-format Mono{form.bits}{form.packing}."
    if layout.colours == 1:
        raise InputError(f"{form.name} is a colour format, but the layout {layout} has no colour. {advice}")
    if (order := layout.bayer_order) and order != form.bayer_order:
        raise InputError(f"The layout {layout} has the colour order Bayer{order[:2]}, unlike {form.name}. {advice}")


def _suggestion(byte_count: int, size: tuple[int, int] | None, form: PixelFormat | None) -> str:
    fits = fitting_sizes(byte_count, size)[:4]
    if size and form and byte_count:
        rows, rest = divmod(8 * byte_count, size[0] * form.stored_bits)
        if not rest and rows < 2 * size[1]:
            fits.append(((size[0], rows), form.name, 1))
    words = [f"{w}x{h} {name}" + (f" ({frames} frames)" if frames > 1 else "") for (w, h), name, frames in fits]
    return f" These would fit: {', '.join(dict.fromkeys(words))}." if words else ""
