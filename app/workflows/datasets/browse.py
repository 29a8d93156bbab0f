"""What a browser shows of a dataset, whether Polarlab captured it or not."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from polarlab.app.workflows.acquire.kinds.mueller import under_unpolarized_light
from polarlab.processing.checks import Verdict
from polarlab.processing.checks.malus import determines_stokes
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.words import counted
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.dataset.format import MUELLER
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.finding import SceneSource, damaged_scene, find_scenes
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import Invalid
from polarlab.processing.polarimetry.mueller import MuellerImage, read_mueller
from polarlab.processing.render.contact_sheet import scene_panels

_MISSING = "Its folder is missing. Restore it, or resume the capture."


@dataclass(frozen=True, eq=False)
class ScenePlanes:
    planes: Floats
    """(H, W, A, C), for display: white wherever the sensor clipped."""
    angles_deg: tuple[float, ...]
    colours: tuple[str, ...]
    is_measured: bool = True
    """False where they were demosaiced."""
    image: PolarImage | None = None
    """What they were taken from, with its marks."""


@dataclass(frozen=True, eq=False)
class Listing:
    path: Path
    entries: tuple[SceneSource, ...]
    is_own: bool
    """Polarlab captured it, so it has checksums, verdicts, tags and notes."""
    preset: ImportPreset
    remaining: int = 0
    has_truth: bool = True
    """It has the four angles at every pixel, which training, scoring and exporting need."""
    notes: tuple[str, ...] = ()
    """Such as which files were left out."""
    has_results: bool = False
    """Its scenes are merged frames, full Stokes values or Mueller matrices."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def levels(self) -> dict[str, Any]:
        """What was stated of its files, as keywords of the settings to train, score or export with."""
        stated = self.preset.model_dump(
            include={"bits", "black_level", "gamma", "angles", "axes", "array", "row_order"}
        )
        return stated | {"bayer": layout.bayer_order if (layout := self.preset.parsed_layout) else None}

    @property
    def summary(self) -> str:
        counts = {
            "flagged": sum(entry.flagged for entry in self.entries),
            "unreadable": sum(bool(entry.fault) for entry in self.entries),
            "still to capture": self.remaining,
        }
        scenes = counted(len(self.entries), "scene")
        return ", ".join([scenes, *(f"{count} {words}" for words, count in counts.items() if count)])


def list_dataset(path: Path, preset: ImportPreset | None = None, cancel: Event | None = None) -> Listing:
    """A scene that is damaged or missing is listed with its fault. `preset` is for images that state no levels."""
    path, preset = path.absolute(), preset or ImportPreset()
    found = find_scenes(path, preset, cancel)
    if (dataset := found.dataset) is None:
        return Listing(path, found.scenes, False, preset, has_truth=not found.holds_mosaics, notes=found.notes)
    entries = (*found.scenes, *(damaged_scene(name, _MISSING) for name in dataset.missing))
    has_truth = (dataset.plan.kind, dataset.plan.camera) == ("stokes", "mono") or (
        dataset.plan.kind == "rig" and determines_stokes(dataset.plan.angles_deg)
    )
    remaining, has_results = len(dataset.remaining) - len(dataset.missing), dataset.plan.kind not in ("rig", "mosaic")
    return Listing(path, entries, True, ImportPreset(), remaining, has_truth, has_results=has_results)


def verdict_of(scene: SceneSource) -> Verdict | None:
    return scene.stored.record.details.verdict if scene.stored else None


def standing_of(scene: SceneSource) -> str:
    """The verdict in a few words."""
    if scene.fault:
        return "Cannot be read"
    kinds = ", ".join(verdict.kinds) if (verdict := verdict_of(scene)) else ""
    if scene.flagged or kinds:
        return ("Flagged" if scene.flagged else "Accepted with") + (f": {kinds}" if kinds else "")
    return "Good" if verdict else "Not judged"


def facts_of(scene: SceneSource) -> list[str]:
    if scene.stored is None:
        return []
    record, details = scene.stored.record, scene.stored.record.details
    facts = [f"{record.width}×{record.height}, {datetime.fromtimestamp(details.finished_s):%Y-%m-%d %H:%M}"]
    exposures = zip(record.colours or ("Exposure",), details.exposures_s, strict=False)
    facts.append(", ".join(f"{colour} {1000 * exposure_s:.4g} ms" for colour, exposure_s in exposures))
    if details.attempts > 1:
        facts.append(f"Taken {details.attempts} times")
    if record.shifts_corrected:
        facts.append("Shifts were corrected; the originals are kept")
    if merged_s := next((plane.merged_s for plane in record.planes.values() if plane.merged_s), None):
        facts.append(f"Merged from {len(merged_s)} exposures, up to {1000 * merged_s[-1]:.4g} ms")
    if scene.stored.result == MUELLER:
        facts.append("Mueller matrices, calibrated on air")
    elif scene.stored.result:
        facts.append("Full Stokes, through a turning wave plate")
    elif not record.angles_deg:
        facts.append("A mosaic, shown through Wiener with the shipped model")
    if isinstance(optics := details.extra.get("optics"), list):
        facts += map(str, optics)
    for mounting in (device.settings for device in details.devices if device.role == "rotator"):
        if isinstance(zero_deg := mounting.get("zero_deg"), float) and mounting.get("direction") in (1, -1):
            facts.append(f"Polarizer zero {zero_deg:z.2f}°, direction {mounting['direction']:+}")
    return [*filter(None, facts), *(device.name for device in details.devices)]


def thumbnail_of(scene: SceneSource) -> Array:
    """(h, w, 3) uint8."""
    if scene.stored:
        return scene.stored.thumbnail()
    return scene_panels(scene.name, planes_of(scene).planes)[0].pixels


def mueller_of(scene: SceneSource) -> MuellerImage | None:
    stored = scene.stored
    return read_mueller(stored.checked(MUELLER)) if stored and stored.result == MUELLER else None


def planes_of(scene: SceneSource, cancel: Event | None = None) -> ScenePlanes:
    """Of a Mueller scene, what the sample makes of unpolarized light."""
    if (stored := scene.stored) and (angles_deg := stored.record.angles_deg):
        planes = np.where(stored.clipped(angles_deg), np.float32(1), stored.images())
        return ScenePlanes(planes, angles_deg, stored.record.colours)
    item = under_unpolarized_light(mueller) if (mueller := mueller_of(scene)) else scene.read()
    image = demosaic(item, method="wiener", cancel=cancel) if isinstance(item, RawFrame) else item
    planes = np.where(image.validity[:, :, None] & np.uint8(Invalid.CLIPPED), np.float32(1), image.channels)
    return ScenePlanes(planes, ANGLES_DEG, COLOURS if image.colours == 3 else ("Grey",), image is item, image)


def annotate(folder: Path, name: str, tags: Iterable[str], notes: str) -> None:
    with DatasetWriter(folder) as writer:
        writer.annotate(name, tags=tags, notes=notes)
