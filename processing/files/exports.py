"""Writing products as numbers, in any format. `export_reading` reads them back."""

from collections.abc import Sequence
from pathlib import Path

from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.saving import open_export_writer

__all__ = ["open_export_writer", "write_export"]


def write_export(
    path: Path,
    item: PolarImage | RawFrame,
    format: str = "npz",
    *,
    products: Sequence[str] = DEFAULT_PRODUCTS,
    source: SourceFile | None = None,
    source_frame: int | None = None,
    compress: bool = False,
    half: bool = False,
    binning: int = 1,
    overwrite: bool = False,
) -> None:
    """Write one frame to `path`, which should end in the format's `suffix`."""
    with open_export_writer(
        path, format, products=products, compress=compress, half=half, binning=binning, overwrite=overwrite
    ) as writer:
        writer.write(item, source, source_frame)
