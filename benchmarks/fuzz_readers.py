"""Damage small files of every container format at random, and check that each is read or refused.

    python benchmarks/fuzz_readers.py [--cases 2000] [--seed 0] [--only fits] [--keep FOLDER]

A fault is a crash, an error that is no `InputError`, a case that passes the cap on processor time, or one that takes
more memory than the cap. Cases run in a forked process, so this needs Linux.
"""

import argparse
import logging
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import h5py
import imagecodecs
import numpy as np
import scipy.io
import tifffile
from astropy.io import fits
from PIL import Image

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input

MAX_CPU_S = 10
MAX_ADDED_BYTES = 3 * 2**30
FRAMES = (np.tile([[65, 96], [57, 88]], (16, 16)) + np.random.default_rng(0).integers(0, 4, (6, 32, 32))).astype("u1")
PRESET = ImportPreset(layout="imx250mzr", row_order="top-down")
EXTREMES = (b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\0\0\1\0", b"\xff" * 8, b"9999", b"-1")


def hdf5(path: Path, libver: str | None = None, **storage: object) -> None:
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("camera/frames", data=FRAMES, **storage).attrs["note"] = "text"


def mat73(path: Path) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("raw", data=FRAMES, compression="gzip").attrs["MATLAB_class"] = np.bytes_("uint8")


def avi(path: Path, codec: str) -> None:
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec, rate=10)
        stream.width, stream.height, stream.pix_fmt = 32, 32, "gray"
        for frame in FRAMES:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        video.mux(stream.encode(None))


def compressed_fits(path: Path, kind: str) -> None:
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(FRAMES[:2], compression_type=kind)]).writeto(path)


def dng(path: Path, is_compressed: bool) -> None:
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50714, "H", 1, 16), (50717, "H", 1, 4095), (50829, "H", 4, (0, 0, 32, 32))]
    pixels = FRAMES[0].astype("u2") * 16
    packing = (
        {"compression": "jpeg", "tile": (32, 32), "shape": pixels.shape, "dtype": "u2", "bitspersample": 16}
        if is_compressed
        else {}
    )
    content = iter([imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16)]) if is_compressed else pixels
    tifffile.imwrite(path, content, photometric="cfa", extratags=tags, metadata=None, **packing)


WRITERS: dict[str, Callable[[Path], object]] = {
    "stack.npy": lambda path: np.save(path, FRAMES),
    "plain.npz": lambda path: np.savez(path, frames=FRAMES, gain=2),
    "packed.npz": lambda path: np.savez_compressed(path, frames=FRAMES),
    "v4.mat": lambda path: scipy.io.savemat(path, {"raw": FRAMES[0] / 255}, format="4"),
    "plain.mat": lambda path: scipy.io.savemat(path, {"run": {"note": "text", "raw": FRAMES[0], "gains": [[1], "a"]}}),
    "packed.mat": lambda path: scipy.io.savemat(path, {"gain": 2, "raw": FRAMES}, do_compression=True),
    "v73.mat": mat73,
    "plain.h5": hdf5,
    "gzip.h5": partial(hdf5, compression="gzip", shuffle=True, fletcher32=True),
    "lzf.h5": partial(hdf5, libver="latest", compression="lzf"),
    "plain.fits": lambda path: fits.writeto(path, FRAMES[:2]),
    "rice.fits": partial(compressed_fits, kind="RICE_1"),
    "gzip.fits": partial(compressed_fits, kind="GZIP_2"),
    **{f"{codec}.avi": partial(avi, codec=codec) for codec in ("rawvideo", "ffv1", "ffvhuff", "png")},
    "whole.jp2": lambda path: Image.fromarray(FRAMES[0]).save(path),
    "tiled.j2k": lambda path: Image.fromarray(FRAMES[0]).save(path, tile_size=(16, 16), quality_layers=[8, 0]),
    "plain.dng": partial(dng, is_compressed=False),
    "jpeg.dng": partial(dng, is_compressed=True),
}


def damaged(whole: bytes, seed: str) -> bytes:
    """Mostly near bytes that are not padding, and early in the file, where its structure is."""
    rng, content = random.Random(seed), bytearray(whole)
    places = np.flatnonzero(~np.isin(np.frombuffer(whole, np.uint8), (0, 32)))
    for _ in range(rng.choice((1, 1, 2, 4, 16))):
        at = max(int(places[int(len(places) * rng.random() ** rng.choice((1, 3)))]) + rng.randint(-4, 4), 0)
        source = rng.randrange(len(whole))
        patch = rng.choice((rng.randbytes(1), rng.randbytes(1), rng.choice(EXTREMES), whole[source : source + 8]))
        content[at : at + len(patch)] = patch
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.05 else content)


def outcome(path: Path) -> str:
    try:
        with open_input(path, PRESET, quiet=True) as opened:
            for index in sorted({0, len(opened) // 2, len(opened) - 1}):
                opened[index]
    except InputError as error:
        return "fault: out of memory" if isinstance(error.__cause__, MemoryError) else "refused"
    except Exception as error:
        return f"fault: {type(error).__name__}"
    return "read"


def run_from(first: int, seeds: list[str], path: Path, whole: bytes, report: int) -> None:
    """In the forked process. The timer's signal ends it even inside a library's own loop."""
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MAX_ADDED_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for seed in seeds[first:]:
        path.write_bytes(damaged(whole, seed))
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_S)
        os.write(report, f"{outcome(path)}\n".encode())


def outcomes(path: Path, seeds: list[str]) -> list[str]:
    whole, found = path.read_bytes(), list[str]()
    while len(found) < len(seeds):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                run_from(len(found), seeds, path, whole, writing)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as lines:
            found += lines.read().splitlines()
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            found.append("fault: hang" if status == -signal.SIGPROF else f"fault: ended with {status}")
    path.write_bytes(whole)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=2000, help="for each kind of file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the files whose names hold this")
    parser.add_argument("--keep", type=Path, help="a folder for the files that caused faults")
    options, faults = parser.parse_args(), 0
    logging.disable()
    warnings.simplefilter("ignore")
    folder = Path(tempfile.mkdtemp())
    for name in (name for name in WRITERS if options.only in name):
        WRITERS[name](path := folder / name)
        if outcome(path) != "read":
            sys.exit(f"{name} does not open even when it is whole.")
        seeds = [f"{options.seed} {name} {case}" for case in range(options.cases)]
        found = outcomes(path, seeds)
        print(f"{name:14}", dict(Counter(found)), flush=True)
        for case in (case for case, each in enumerate(found) if each.startswith("fault")):
            faults += 1
            print(f"  case {case}: {found[case]}")
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / f"{case}-{name}").write_bytes(damaged(path.read_bytes(), seeds[case]))
    shutil.rmtree(folder)
    sys.exit(f"{faults} faults" if faults else 0)


if __name__ == "__main__":
    main()
