"""The formats of figures and videos. Their provenance can be read from a part, so each checks its own end."""

import os
from functools import partial
from pathlib import Path

from polarlab.processing.images.formats import Format, deferred

_TAIL_BYTES = 32


def _lacks_ending(ending: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        return not file.read().rstrip().endswith(ending)


def _lacks_boxes(path: Path) -> bool:
    """Each box of an MP4 starts with its length and its kind. A length of 1 means that one of 64 bits follows."""
    size, position, kinds = path.stat().st_size, 0, set()
    with path.open("rb") as file:
        while position < size:
            file.seek(position)
            header = file.read(16)
            length = int.from_bytes(header[:4])
            length = int.from_bytes(header[8:]) if length == 1 else length
            if length < 8:
                return True
            kinds.add(header[4:8])
            position += length
    return position != size or not {b"moov", b"mdat"} <= kinds


_figure = partial(Format, draw=deferred("figure:write_figure"), picture_bytes=3_000_000)

FIGURE = _figure(
    name="figure",
    title="PNG figure",
    help="PNG",
    rank=20,
    suffixes=(".png",),
    aliases=("figures",),
    is_cut_off=partial(_lacks_ending, b"IEND\xaeB`\x82"),
)
PDF = _figure(name="pdf", title="PDF figure", rank=21, suffixes=(".pdf",), is_cut_off=partial(_lacks_ending, b"%%EOF"))
SVG = _figure(name="svg", title="SVG figure", rank=22, suffixes=(".svg",), is_cut_off=partial(_lacks_ending, b"</svg>"))
PICTURE = Format(
    name="picture",
    title="Plain picture",
    help="PNG, one pixel to a sensor pixel, with no frame or legend",
    rank=24,
    suffixes=(".png",),
    aliases=("pictures",),
    draw=deferred("picture:write_plain_picture"),
    is_cut_off=FIGURE.is_cut_off,
)
MP4 = Format(
    name="mp4",
    title="MP4 video",
    rank=23,
    suffixes=(".mp4",),
    aliases=("video",),
    draw_video=deferred("mp4:mp4_writer"),
    is_cut_off=_lacks_boxes,
    picture_bytes=200_000,
)
