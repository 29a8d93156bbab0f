"""How much of a frame a batch holds at once, and what each of its outputs is given."""

from dataclasses import replace

from polarlab.app.workflows.batch.outputs import OutputKind
from polarlab.app.workflows.batch.sinks import Sink
from polarlab.app.workflows.batch.sources import explain
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.opened import Item
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.saving import Exportable
from polarlab.processing.images.slimming.pending import PendingImage

MIN_PARTED_PIXELS = 1_500_000
MAX_WHOLE_PIXELS = 6_000_000
"""A larger frame is solved in parts, and never shares the memory with another."""
MAX_HELD_BYTES = 250_000_000
"""Of a large frame's products. More are solved only as each format writes them."""


def pixels_in(item: Item | PendingImage | str) -> int:
    if isinstance(item, str):
        return 0
    return (item.bounds if isinstance(item, RawFrame) else item.region).area


def suits_parts(frame: RawFrame, kinds: list[OutputKind]) -> bool:
    """Whether to solve it a part at a time, and keep of each only what is written. Pictures need it whole."""
    if any(kind.needs_image and kind.format.is_picture for kind in kinds) or frame.pixels.size <= MIN_PARTED_PIXELS:
        return False
    return frame.pixels.size > MAX_WHOLE_PIXELS or not any(map(_keeps_channels, kinds))


def _keeps_channels(kind: OutputKind) -> bool:
    return kind.format.is_numeric and "channels" in kind.products and not kind.size.half and kind.size.binning == 1


def as_wanted(item: Item | PendingImage | str, sinks: list[Sink]) -> list[tuple[Sink, Exportable | str]]:
    """The numeric formats share their arrays, which are made here, so that the writing thread only writes."""
    if isinstance(item, str):
        return [(sink, item) for sink in sinks]
    image = item.corner if isinstance(item, PendingImage) else item
    numbers: ExportFrame | str | None = None
    items: list[tuple[Sink, Exportable | str]] = []
    for sink in sinks:
        kind = sink.target.kind
        raw = (
            image.frame.uncorrected()
            if isinstance(image, PolarImage) and image.frame and not kind.needs_image
            else None
        )
        if kind.format.is_numeric:
            numbers = numbers or _numbers(raw or item, sink)
            items.append((sink, numbers))
        else:
            items.append((sink, raw or image))
    return items


def _numbers(item: Item | PendingImage, sink: Sink) -> ExportFrame | str:
    kind = sink.target.kind
    try:
        frame = ExportFrame.of(item, kind.products, None, size=kind.size)
        is_streamed = pixels_in(item) > MAX_WHOLE_PIXELS and frame.size_bytes > MAX_HELD_BYTES
        return frame if is_streamed else replace(frame, held=frame.arrays)
    except Exception as error:
        return explain(sink.target.source.path, error)
