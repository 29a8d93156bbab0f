"""Users' scenes on disk: Stokes arrays as NPY or NPZ, or folders of images at four angles."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.dataset.reader import read_swept
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.reading import find_frames
from polarlab.processing.files.scenes.finding import SceneSource
from polarlab.processing.files.scenes.ground_truth import open_ground_truth
from polarlab.processing.images.image import PolarImage
from polarlab.processing.metaoptics.scenes.converting import S3_UNKNOWN, stokes_of_channels, stokes_of_image
from polarlab.processing.storage.decoding import decoding, require_within_limit

ARRAY_SUFFIXES = (".npy", ".npz")

_MAX_ARCHIVE_BYTES = 4e9
_ROUNDING = 1e-3
_SCALED = "An image whose S0 passes 1 is divided by its own peak."
_NO_S3 = "Arrays with three Stokes components are read as S0, S1 and S2, and S3 is taken as 0."
_LETTERS = (
    "H and W for rows and columns, S for Stokes, and any of C (red, green, blue) or L (blue to red) and N (images)"
)


@dataclass(frozen=True)
class SourceImage:
    name: str
    load: Callable[[], Floats]
    """Reads (1 or 3, 4, H, W) from blue to red, with S0 up to 1."""


@dataclass(frozen=True)
class Sources:
    images: tuple[SourceImage, ...]
    notes: tuple[str, ...]
    knows_s3: bool


def checked_axes(axes: str) -> str:
    letters = "".join(axes.upper().replace(",", " ").split())
    kinds = letters.replace("L", "C")
    if len(set(kinds)) < len(kinds) or not set("HWS") <= set(kinds) <= set("NCSHW"):
        raise InputError(f"{axes!r:.40} is no axis order. Write one such as HWSC: {_LETTERS}.")
    return letters


def holds_stokes_array(path: Path) -> bool:
    """Whether it is an NPZ with an array called `stokes`."""
    if path.suffix.lower() != ".npz":
        return False
    with decoding(path), zipfile.ZipFile(path) as archive:
        return "stokes.npy" in archive.namelist()


def open_sources(path: Path, axes: str | None = None) -> Sources:
    """One array's file, the arrays directly in a folder or, if there are none, its captured or four-angle scenes."""
    is_array = path.suffix.lower() in ARRAY_SUFFIXES and not path.is_dir()
    files = [path] if is_array else find_frames(path, ARRAY_SUFFIXES) if path.is_dir() else []
    if not files:
        truth = open_ground_truth(path)
        if truth.holds_sweeps:
            images = [SourceImage(scene.name, partial(_of_image, scene.image)) for scene in truth.scenes]
            return Sources(tuple(images), truth.notes, knows_s3=True)
        scenes = tuple(SourceImage(scene.name, partial(_of_angles, scene)) for scene in truth.scenes)
        return Sources(scenes, (*truth.notes, S3_UNKNOWN), knows_s3=False)
    read = lru_cache(1)(partial(_read, axes=axes and checked_axes(axes)))
    images, knows_s3 = [], True
    for file in files:
        if not axes and is_export(file):
            images.append(SourceImage(file.name, partial(_of_image, partial(read_swept, file))))
            knows_s3 &= read_swept(file).s3 is not None
            continue
        count, _, components = read(file).shape[:3]
        names = [file.name] if count == 1 else [f"{file.name}[{index}]" for index in range(count)]
        images += [SourceImage(name, partial(_of_array, read, file, index)) for index, name in enumerate(names)]
        knows_s3 &= components == 4
    return Sources(tuple(images), (_SCALED,) if knows_s3 else (_SCALED, _NO_S3), knows_s3)


def _of_angles(scene: SceneSource) -> Floats:
    return stokes_of_channels(scene.load())


def _of_image(read: Callable[[], PolarImage]) -> Floats:
    return stokes_of_image(read())


def _read(path: Path, axes: str | None) -> Array:
    """As (images, colours, 3 or 4, H, W). An NPZ's own `axes` overrules the stated order."""
    with decoding(path):
        if path.suffix.lower() == ".npy":
            values = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            values, axes = _from_archive(path, axes)
        if axes is None:
            raise InputError(
                f"The order of its axes {values.shape} is not stated. Give data_axes in a recipe, or --axes, "
                f"such as HWSC: {_LETTERS}."
            )
        if values.dtype.kind not in "if":
            raise InputError(f"Its values are {values.dtype}, but Stokes values are real and signed. Save floats.")
        sizes = dict(zip(axes.replace("L", "C"), values.shape, strict=False))
        if values.ndim != len(axes) or sizes["S"] not in (3, 4) or sizes.get("C", 1) not in (1, 3) or not values.size:
            raise InputError(
                f"Its shape {values.shape} does not fit the axes {axes}, with 3 or 4 Stokes components and "
                "1 or 3 colours. State the order that it has."
            )
        require_within_limit(sizes["W"], sizes["H"])
        order = "".join(letter for letter in "NC" if letter not in sizes) + "".join(sizes)
        values = values[(None,) * (5 - values.ndim)].transpose([order.index(letter) for letter in "NCSHW"])
        return np.asarray(values[:, ::-1] if "C" in axes else values)


def _from_archive(path: Path, axes: str | None) -> tuple[Array, str | None]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > _MAX_ARCHIVE_BYTES:
            raise InputError("It unpacks to over 4 GB. Split it, or save it as NPY.")
        names = ["stokes"] if "stokes" in archive else [name for name in archive if name != "axes"]
        if len(names) != 1:
            raise InputError(f"It holds {len(names)} arrays, and none is called stokes. Give that name to one.")
        values = archive[names[0]]
        if _is_first_simulation(archive.get("provenance")):
            values[:, 3] *= -1
        return values, checked_axes(str(archive["axes"].astype(str))) if "axes" in archive else axes


def _is_first_simulation(provenance: Array | None) -> bool:
    """Version 1 of `meta simulate`'s files counted left-handed light as positive."""
    try:
        record = json.loads(str(provenance))
        return bool((record["format"], record["version"]) == ("polarlab-meta-simulation", 1))
    except (ValueError, LookupError, TypeError):
        return False


def _of_array(read: Callable[[Path], Array], path: Path, index: int) -> Floats:
    with decoding(path), np.errstate(over="ignore"):
        stored = read(path)[index]
        values = np.zeros((len(stored), 4, *stored.shape[2:]), np.float32)
        values[:, : stored.shape[1]] = stored
        if not np.isfinite(values).all():
            raise InputError("Some values are NaN or infinite. Replace them with numbers first.")
        if (peak := float(values[:, 0].max())) > 1 + _ROUNDING:
            values /= peak
        # Noise lifts single pixels above full polarization, but not a whole image by this much.
        if np.sqrt(np.square(values[:, 1:]).sum(1)).mean() > 1.2 * values[:, 0].mean():
            raise InputError(
                "It holds more polarized light than S0. Check the axis order, and that it holds S0 to S3, "
                "not four angles or values divided by S0."
            )
        return values
