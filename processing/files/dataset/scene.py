"""Turning a captured scene into the files of its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.format import (
    MOSAIC,
    MUELLER,
    ORIGINALS,
    SCENE_RECORD,
    STOKES,
    THUMBNAIL,
    Manifest,
    PlaneDetails,
    SceneDetails,
    SceneRecord,
    describe_file,
    write_record,
)
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.plan import Plan, angle_name
from polarlab.processing.render.sheet import size_within
from polarlab.processing.storage.writing import save_bytes

_THUMBNAIL_SIDE = 256
_RESULTS = {"stokes": (STOKES, 17), "mueller": (MUELLER, 72)}
"""By kind: the file, and its bytes for each pixel and colour."""
_ASSUMED_BRACKET = 10
"""Two stops apart, these span a camera's exposures up to 2 s."""
_SWEEP_ENCODING = "raw/*.tif: the sensor's counts, named for the plates' fast axes; the NPZ file: their reduction"


@dataclass(frozen=True, eq=False)
class CapturedPlane:
    frame: RawFrame
    """The average in the sensor's counts, with no dark subtracted. Floats are stored as float32."""
    details: PlaneDetails


@dataclass(frozen=True, eq=False)
class CapturedScene:
    details: SceneDetails
    planes: Sequence[CapturedPlane]
    """With the repeat and the darks. A mosaic plan has one of role "mosaic", and perhaps a dark."""
    images: Floats | None = None
    """(H, W, A, C) in the plan's order, dark subtracted and scaled, white at 1. None for a mosaic."""
    originals: Floats | None = None
    """The images before their shifts were corrected, if they were."""
    save_result: Callable[[Path], None] | None = None
    """Writes the reduction of a sweep of wave plates, whose `images` serve only for the thumbnail."""


def scene_size_bytes(plan: Plan, width: int, height: int) -> int:
    """The most that one scene takes on the disk: PNG compression saves a little of it."""
    colours = len(plan.filters)
    planes, result_bytes = colours * len(plan.angles_deg), 0
    # A merged frame also holds the noise of each sample.
    merged_planes = 2 if plan.hdr else 1
    if plan.holds_mosaics:
        exposures = (len(plan.bracket_s) or _ASSUMED_BRACKET) if plan.hdr else 1
        raw_planes, image_planes = exposures * (1 + plan.darks) + plan.hdr * merged_planes, 0
    elif plan.kind in _RESULTS:
        filters = colours if plan.has_filters else 1
        raw_planes, image_planes = merged_planes * (filters * plan.position_count + 1) + filters * plan.darks, 0
        result_bytes = colours * _RESULTS[plan.kind][1]
    else:
        raw_planes, image_planes = planes + 1 + colours * plan.darks, planes * (1 + plan.correct_shifts)
    return (
        width * height * (4 * raw_planes + 2 * image_planes + result_bytes) + 4096 * (raw_planes + image_planes) + 65536
    )


def write_scene(folder: Path, name: str, scene: CapturedScene, manifest: Manifest) -> SceneRecord:
    plan = manifest.plan
    height, width = _checked_size(scene, plan)
    planes = {_file_of(plane.details): plane for plane in scene.planes}
    if len(planes) < len(scene.planes):
        raise InputError("Two planes have the same role, colour and angle. Label each with its own.")
    for file, plane in planes.items():
        frame = plane.frame
        if frame.pixels.dtype.kind == "f":
            frame = replace(frame, pixels=frame.pixels.astype(np.float32, copy=False))
        write_raw_tiff(folder / file, frame, overwrite=True)

    encoded = [THUMBNAIL]
    pictured = scene.images if scene.images is not None else _cells(planes[MOSAIC].frame)
    save_bytes(folder / THUMBNAIL, _thumbnail(pictured), overwrite=True)
    if scene.save_result:
        encoded.append(_RESULTS[plan.kind][0])
        scene.save_result(folder / encoded[-1])
    for prefix, images in (("", scene.images), (f"{ORIGINALS}/", scene.originals)):
        if images is not None and not scene.save_result:
            for index, angle_deg in enumerate(plan.angles_deg):
                encoded.append(f"{prefix}{angle_name(angle_deg)}.png")
                save_bytes(folder / encoded[-1], _png(images[:, :, index]), overwrite=True)

    record = SceneRecord(
        version=plan.version,
        name=name,
        dataset_id=manifest.id,
        width=width,
        height=height,
        angles_deg=plan.angles_deg if plan.kind == "rig" else (),
        colours=tuple(item.name for item in plan.filters) if plan.has_filters else (),
        shifts_corrected=scene.originals is not None,
        tags=plan.tags_of(name),
        details=scene.details,
        planes={file: plane.details for file, plane in planes.items()},
        files={file: describe_file(folder / file) for file in (*encoded, *planes)},
    )
    if scene.save_result:
        record = record.model_copy(update={"encoding": _SWEEP_ENCODING})
    # Written last, so its flush of the folder also covers the sub-folders' names.
    write_record(folder / SCENE_RECORD, record)
    return record


def _checked_size(scene: CapturedScene, plan: Plan) -> tuple[int, int]:
    if plan.holds_mosaics:
        mosaics = [plane.frame for plane in scene.planes if plane.details.role == "mosaic"]
        if len(mosaics) != 1 or scene.images is not None or scene.originals is not None:
            raise InputError("A scene of a mosaic plan holds one mosaic and no images. Capture it with this plan.")
        return mosaics[0].height, mosaics[0].width
    if scene.images is None or (plan.kind in _RESULTS) != bool(scene.save_result):
        needs = "reduction" if plan.kind in _RESULTS else "images"
        raise InputError(f"A scene of a {plan.kind} plan needs its {needs}. Capture it with this plan.")
    height, width = scene.images.shape[:2]
    if scene.save_result:
        return height, width
    shape = (height, width, len(plan.angles_deg), len(plan.filters))
    for images in (scene.images, scene.originals):
        if images is not None and (images.shape != shape or not np.isfinite(images).all()):
            raise InputError(f"The plan needs finite images of shape {shape}. Take the scene again.")
    return height, width


def _file_of(plane: PlaneDetails) -> str:
    if plane.role == "mosaic":
        return MOSAIC
    if plane.bracket_index is not None:
        return f"{'darks' if plane.role == 'dark' else 'raw'}/exposure-{plane.bracket_index + 1}.tif"
    if plane.role == "dark":
        return f"darks/{plane.colour or 'mosaic'}.tif"
    if plane.axes_deg is not None:
        # The repeat stays outside, so that `raw` is a folder that `measure-stokes` or `measure-mueller` reads.
        name = "_".join(filter(None, (plane.colour, *map(angle_name, plane.axes_deg))))
        return "repeat.tif" if plane.role == "repeat" else f"raw/{name}.tif"
    angle = None if plane.angle_deg is None else angle_name(plane.angle_deg)
    parts = (plane.colour or "grey", angle, "repeat" if plane.role == "repeat" else None)
    return f"raw/{'_'.join(filter(None, parts))}.tif"


def _png(image: Floats) -> bytes:
    samples = np.rint(np.clip(image, 0, 1) * 65535).astype(np.uint16, order="C")
    # Searching noisy 16-bit samples for repeats costs several times the time, and finds next to none.
    png = imagecodecs.PNG
    return bytes(imagecodecs.png_encode(samples, level=1, strategy=png.STRATEGY.HUFFMAN_ONLY, filter=png.FILTER.SUB))


def _cells(frame: RawFrame) -> Floats:
    """(h, w, 1, C): one pixel for each 4×4 period of the mosaic."""
    top, left = (-phase % 4 for phase in frame.layout.colour_phase or (0, 0))
    rows, columns = (frame.height - top) // 4, (frame.width - left) // 4
    samples = frame.normalized()[top : top + 4 * rows, left : left + 4 * columns]
    cells = cv2.resize(samples, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
    colours = (cells[::2, ::2], cells[::2, 1::2], cells[1::2, 1::2])[: frame.layout.colours]
    return np.stack(colours, axis=-1, dtype=np.float32)[:, :, None]


def _thumbnail(images: Floats) -> bytes:
    step = max(1, max(images.shape[:2]) // (2 * _THUMBNAIL_SIDE))
    light: Array = images[::step, ::step].mean(axis=2, dtype=np.float32)
    size = size_within(light.shape[1], len(light), _THUMBNAIL_SIDE)
    light = np.atleast_3d(cv2.resize(light, size, interpolation=cv2.INTER_AREA))
    shown = np.clip(light / max(float(np.percentile(light, 99.5)), 1e-3), 0, 1) ** (1 / 2.2)
    picture = np.rint(255 * np.broadcast_to(shown, (*shown.shape[:2], 3))).astype(np.uint8, order="C")
    return bytes(imagecodecs.jpeg8_encode(picture, level=88))
