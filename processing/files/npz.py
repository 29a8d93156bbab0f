"""Products as a NumPy archive that loads without pickle."""

from pathlib import Path

import numpy as np

from polarlab.processing.files.provenance import Provenance, SourceFile
from polarlab.processing.files.writing import atomic_write
from polarlab.processing.image import PolarImage

PRODUCTS = ("channels", "s0", "s1", "s2", "dolp", "aop", "validity")


def write_npz(path: Path, image: PolarImage, source: SourceFile | None = None, *, overwrite: bool = False) -> None:
    arrays = {name: getattr(image, name) for name in PRODUCTS}
    # Noisy floats hardly shrink, so compressing them would only cost time.
    with atomic_write(path, overwrite=overwrite) as file:
        np.savez(file, provenance=np.array(Provenance.of(image, source).to_json()), **arrays)
