"""How much of a frame a batch holds at once, and what each of its outputs is given."""

from dataclasses import replace

from polarlab.app.workflows.batch.outputs import OutputKind
from polarlab.app.workflows.batch.sinks import Sink
from polarlab.app.workflows.batch.sources import explain
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import DENOISING_METHODS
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


def suits_parts(frame: RawFrame, method: str, kinds: list[OutputKind]) -> bool:
    """Whether to solve it a part at a time, and keep of each only what is written. Pictures need it whole."""
    if any(kind.needs_image and kind.format.is_picture for kind in kinds) or frame.pixels.size <= MIN_PARTED_PIXELS:
        return False
    if frame.pixels.size > MAX_WHOLE_PIXELS:
        return True
    # A quick method spends most of its time filling fresh memory. The others gain more from large tiles.
    return method not in DENOISING_METHODS and (_flows_to_disk(kinds) or not any(map(_keeps_channels, kinds)))


def _flows_to_disk(kinds: list[OutputKind]) -> bool:
    numeric = [kind for kind in kinds if kind.format.is_numeric]
    return len(numeric) == 1 and numeric[0].format.takes_strips and not numeric[0].size.compress


def _keeps_channels(kind: OutputKind) -> bool:
    return kind.format.is_numeric and "channels" in kind.products and not kind.size.half and kind.size.binning == 1


def as_wanted(item: Item | PendingImage | str, sinks: list[Sink]) -> list[tuple[Sink, Exportable | str]]:
    """The numeric formats share their arrays, which are made here unless they are solved as they are written."""
    if isinstance(item, str):
        return [(sink, item) for sink in sinks]
    image = item.corner if isinstance(item, PendingImage) else item
    mosaic = image.frame if isinstance(image, PolarImage) else None
    flows = _flows_to_disk([sink.target.kind for sink in sinks])
    numbers: ExportFrame | str | None = None
    items: list[tuple[Sink, Exportable | str]] = []
    for sink in sinks:
        kind = sink.target.kind
        raw = mosaic.uncorrected() if mosaic and not kind.needs_image else None
        if kind.format.is_numeric:
            numbers = numbers or _numbers(raw or item, sink, flows)
            items.append((sink, numbers))
        else:
            items.append((sink, raw or image))
    return items


def _numbers(item: Item | PendingImage, sink: Sink, flows: bool) -> ExportFrame | str:
    kind = sink.target.kind
    try:
        frame = ExportFrame.of(item, kind.products, None, size=kind.size)
        is_streamed = flows or (pixels_in(item) > MAX_WHOLE_PIXELS and frame.size_bytes > MAX_HELD_BYTES)
        return frame if is_streamed else replace(frame, held=frame.arrays)
    except Exception as error:
        return explain(sink.target.source.path, error)
