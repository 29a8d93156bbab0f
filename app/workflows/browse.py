"""What a browser shows of a dataset, whether Polarlab captured it or not."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.checks import Verdict
from polarlab.processing.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.demosaic import demosaic
from polarlab.processing.errors import InputError
from polarlab.processing.files.dataset import Dataset, StoredScene, is_dataset
from polarlab.processing.files.dataset_writer import DatasetWriter
from polarlab.processing.files.ground_truth import TruthScene, open_ground_truth
from polarlab.processing.progress import raise_if_cancelled
from polarlab.processing.sheets import scene_thumbnail


@dataclass(frozen=True, eq=False)
class ScenePlanes:
    planes: Floats
    """(H, W, A, C)"""
    angles_deg: tuple[float, ...]
    colours: tuple[str, ...]
    is_measured: bool = True
    """False where they were demosaiced."""


@dataclass(eq=False)
class Entry:
    """One scene. It has a `stored` or a `foreign` source, or else a `fault`."""

    name: str
    stored: StoredScene | None = None
    foreign: TruthScene | None = None
    fault: str = ""
    tags: tuple[str, ...] = ()
    notes: str = ""

    @property
    def verdict(self) -> Verdict | None:
        return self.stored.record.details.verdict if self.stored else None

    @property
    def is_simulated(self) -> bool:
        return self.stored.record.details.simulated if self.stored else bool(self.foreign and self.foreign.simulated)

    @property
    def is_flagged(self) -> bool:
        return self.stored.record.details.flagged if self.stored else bool(self.foreign and self.foreign.flagged)

    @property
    def whites(self) -> tuple[float, ...]:
        """By colour, the value in the planes at which the sensor clipped."""
        return (self.stored.record.details.colour_scales if self.stored else ()) or (1.0, 1.0, 1.0)

    @property
    def standing(self) -> str:
        """The verdict in a few words."""
        if self.fault:
            return "Cannot be read"
        kinds = ", ".join(self.verdict.kinds) if self.verdict else ""
        if self.is_flagged or kinds:
            return ("Flagged" if self.is_flagged else "Accepted with") + (f": {kinds}" if kinds else "")
        return "Good" if self.verdict else "Not judged"

    def facts(self) -> list[str]:
        if self.stored is None:
            return []
        record, details = self.stored.record, self.stored.record.details
        facts = [f"{record.width}×{record.height}, {datetime.fromtimestamp(details.finished_s):%Y-%m-%d %H:%M}"]
        exposures = zip(record.colours or ("Exposure",), details.exposures_s, strict=False)
        facts.append(", ".join(f"{colour} {1000 * exposure_s:.4g} ms" for colour, exposure_s in exposures))
        if details.attempts > 1:
            facts.append(f"Taken {details.attempts} times")
        if record.shifts_corrected:
            facts.append("Shifts were corrected; the originals are kept")
        if not record.angles_deg:
            facts.append("A mosaic, shown through Wiener with the shipped model")
        for mounting in (device.settings for device in details.devices if device.role == "rotator"):
            if isinstance(zero_deg := mounting.get("zero_deg"), float) and mounting.get("direction") in (1, -1):
                facts.append(f"Polarizer zero {zero_deg:z.2f}°, direction {mounting['direction']:+}")
        return [*filter(None, facts), *(device.name for device in details.devices)]

    def thumbnail(self) -> Array:
        """(h, w, 3) uint8."""
        if self.stored:
            return self.stored.thumbnail()
        s0, _dolp = np.hsplit(scene_thumbnail(self.read().planes), 2)
        return np.ascontiguousarray(s0)

    def read(self, cancel: Event | None = None) -> ScenePlanes:
        if self.stored and self.stored.record.angles_deg:
            return ScenePlanes(self.stored.images(), self.stored.record.angles_deg, self.stored.record.colours)
        if self.stored:
            channels = demosaic(self.stored.raw(), method="wiener", cancel=cancel).channels
        elif self.foreign:
            channels = self.foreign.load()
        else:
            raise InputError(self.fault)
        return ScenePlanes(channels, ANGLES_DEG, COLOURS if channels.shape[3] == 3 else ("Grey",), not self.stored)


@dataclass(frozen=True, eq=False)
class Listing:
    path: Path
    entries: tuple[Entry, ...]
    is_own: bool
    """Polarlab captured it, so it has checksums, verdicts, tags and notes."""
    bits: int | None = None
    remaining: int = 0
    has_truth: bool = True
    """It has the four angles at every pixel, which training, scoring and exporting need."""
    notes: tuple[str, ...] = ()
    """Such as which files were left out."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def summary(self) -> str:
        counts = {
            "flagged": sum(entry.is_flagged for entry in self.entries),
            "unreadable": sum(bool(entry.fault) for entry in self.entries),
            "still to capture": self.remaining,
        }
        scenes = f"{len(self.entries)} scene{'s' * (len(self.entries) != 1)}"
        return ", ".join([scenes, *(f"{count} {words}" for words, count in counts.items() if count)])


def list_dataset(path: Path, bits: int | None = None, cancel: Event | None = None) -> Listing:
    """A scene that is damaged or missing is listed with its fault. `bits` is for images that state no depth."""
    path = path.absolute()
    if not is_dataset(path):
        truth = open_ground_truth(path, include_flagged=True, bits=bits)
        found = tuple(Entry(scene.name, foreign=scene, tags=scene.tags) for scene in truth.scenes)
        return Listing(path, found, False, bits, notes=truth.notes)
    dataset, entries = Dataset(path), []
    for name in dataset.names:
        raise_if_cancelled(cancel)
        try:
            scene = dataset.scene(name)
            entries.append(Entry(name, scene, tags=scene.record.tags, notes=scene.record.notes))
        except InputError as error:
            entries.append(Entry(name, fault=str(error)))
    entries += [
        Entry(name, fault="Its folder is missing. Restore it, or resume the capture.") for name in dataset.missing
    ]
    has_truth = dataset.plan.kind == "rig" and set(ANGLES_DEG) <= set(dataset.plan.angles_deg)
    return Listing(path, tuple(entries), True, None, len(dataset.remaining) - len(dataset.missing), has_truth)


def annotate(folder: Path, name: str, tags: Iterable[str], notes: str) -> None:
    with DatasetWriter(folder) as writer:
        writer.annotate(name, tags=tags, notes=notes)
