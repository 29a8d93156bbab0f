"""Small clips, saved as other programs save them."""

import h5py
import numpy as np
import scipy.io
from astropy.io import fits

from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.files.reading import open_stack
from polarlab.processing.storage.decoding import decoding

ANGLES = (0, 45, 90, 135)


def clip(count=5, height=32, width=48, dtype=np.uint8, cell=((65, 96), (57, 88))):
    """DoLP 0.3 at 30°, with noise that tells every frame from the others."""
    noise = np.random.default_rng(count).integers(-2, 3, (count, height, width))
    return (np.tile(cell, (height // 2, width // 2)) + noise).astype(dtype)


def stored(path, **options):
    with decoding(path):
        stack = open_stack(path, ImportPreset.of(options))
        try:
            return np.stack([stack.read(index).pixels for index in range(stack.count)]).squeeze()
        finally:
            stack.close()


def save_hdf5(path, arrays, **storage):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **storage)


def save_mat73(path, arrays):
    """As MATLAB does: a header of text, reversed axes, a class for each variable, and 16-bit characters."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            is_text = isinstance(values, str)
            samples = np.frombuffer(values.encode("utf-16-le"), "<u2")[None] if is_text else values
            dataset = file.create_dataset(name, data=samples.T, compression="gzip")
            kind = "char" if is_text else {"float32": "single", "float64": "double"}.get(values.dtype.name)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind or values.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_fits(path, arrays, kind=fits.ImageHDU, rows="TOP-DOWN", **compression):
    header = fits.Header({"ROWORDER": rows} if rows else {})
    units = [kind(values, name=name, **compression) for name, values in arrays.items()]
    fits.HDUList([fits.PrimaryHDU(header=header), *units]).writeto(path)


SAVERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.mat": scipy.io.savemat,
    "packed.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": save_mat73,
    "plain.h5": save_hdf5,
    "gzip.h5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip", shuffle=True, fletcher32=True),
    "lzf.hdf5": lambda path, arrays: save_hdf5(path, arrays, compression="lzf"),
    "plain.fits": save_fits,
    "rice.fits": lambda path, arrays: save_fits(path, arrays, fits.CompImageHDU),
}


def saved(folder, name, **arrays):
    SAVERS[name](folder / name, arrays)
    return folder / name
