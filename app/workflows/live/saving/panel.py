"""The numbers behind a panel that is no product of a frame, such as a map of errors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.maps import MAP_FORMAT
from polarlab.processing.storage.writing import atomic_write


def save_panel_values(path: Path, values: Array, description: Sequence[str]) -> None:
    """One value for each of the panel's pixels, and NaN where it is marked. A CSV has them in the picture's rows."""
    with atomic_write(path, overwrite=True) as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, values=values, description="\n".join(description))
        elif path.suffix.lower() == ".csv":
            np.savetxt(file, values, "%.7g", ",")
        else:
            import tifffile

            planes = np.moveaxis(np.atleast_3d(values), 2, 0).astype(np.float32)
            metadata = {"axes": "CYX", "mode": "grayscale", "Info": "\n".join(description)}
            tifffile.imwrite(file, planes, imagej=True, metadata=metadata, software=MAP_FORMAT)
