"""Exporting a part of what a window shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from polarlab.app.workflows.batch.plan import BatchPlan
from polarlab.app.workflows.batch.planning import plan_batch, plan_frame
from polarlab.app.workflows.batch.settings import ExportSettings, FrameRange
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.files.inputs import ImportPreset, Item, find_inputs, open_input


@dataclass(frozen=True)
class Selection:
    """Stored items, counted through `paths` as they are played; or with no paths, an `item` held in memory."""

    paths: tuple[Path, ...] = ()
    preset: ImportPreset = field(default_factory=ImportPreset)
    positions: range | None = None
    """None for all."""
    scene_names: tuple[str, ...] = ()
    """If given, `positions` count through these, since a list of scenes need not be in the order of the files."""
    item: Item | None = None
    name: str = "frame"

    def plan(self, folder: Path, settings: ExportSettings, cancel: Event) -> BatchPlan:
        """Inputs are planned in groups that share a range of frames, and run as one batch."""
        # What Steady showed depends on which frames were played, so it cannot be read again.
        is_steadied = settings.steady and isinstance(self.item, RawFrame) and self.item.steadied is not None
        if self.item is not None and (is_steadied or not self.paths):
            return plan_frame(self.item, folder, self.name, settings)
        groups: dict[FrameRange | None, list[Path]] = {}
        for path, frames in self._parts(cancel):
            groups.setdefault(frames, []).append(path)
        if not groups:
            raise InputError("The chosen frames are no longer there. Open the source again.")
        plans = [
            plan_batch(paths, folder, replace(settings, frames=frames, importing=self.preset), cancel=cancel)
            for frames, paths in groups.items()
        ]
        jobs = tuple(job for plan in plans for job in plan.jobs)
        return replace(plans[0], jobs=jobs, unreadable=tuple(each for plan in plans for each in plan.unreadable))

    def _parts(self, cancel: Event) -> Iterator[tuple[Path, FrameRange | None]]:
        if self.positions is None:
            yield from ((path, None) for path in self.paths)
            return
        start, wanted = 0, set(self.scene_names[self.positions.start : self.positions.stop])
        for path in find_inputs(self.paths, self.preset) if wanted else self.paths:
            raise_if_cancelled(cancel)
            try:
                with open_input(path, self.preset) as opened:
                    count = len(opened)
                    named = [index for index in range(count) if opened.name(index) in wanted] if wanted else []
            except InputError:
                # It holds one place, as in playback, and its fault goes into the report.
                count, named = 1, [0] * (path.stem in wanted or path in self.paths)
            held = (
                named
                if wanted
                else range(max(self.positions.start - start, 0), min(self.positions.stop - start, count))
            )
            start += count
            if len(held) == count:
                yield path, None
            elif held and held[-1] - held[0] + 1 == len(held):
                yield path, FrameRange(held[0], held[-1] + 1)
            else:
                yield from ((path, FrameRange(index, index + 1)) for index in held)
