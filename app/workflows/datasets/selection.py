"""Which scenes of a dataset are trained on, scored or exported."""

from dataclasses import dataclass, fields
from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.scenes.finding import SceneSet
from polarlab.processing.files.scenes.ground_truth import Split, open_ground_truth


@dataclass(frozen=True, kw_only=True)
class SceneSelection:
    """The fields are named as the keywords of `open_ground_truth`."""

    tags: tuple[str, ...] = ()
    include_flagged: bool = False
    bits: int | None = None
    black_level: float | None = None
    angles: tuple[float, ...] | str | None = None
    axes: str | None = None
    array: str | None = None
    row_order: str | None = None
    bayer: str | None = None
    gamma: str | None = None
    insist: bool = False

    def scenes_of(self, dataset: Path, split: Split | None = None, *, needs_truth: bool = True) -> SceneSet:
        stated = {each.name: getattr(self, each.name) for each in fields(SceneSelection)}
        found = open_ground_truth(dataset, split=split, with_mosaics=not needs_truth, **stated)
        records = (scene.stored.record for scene in found.scenes if scene.stored)
        if needs_truth and found.holds_sweeps and not all(record.colours for record in records):
            raise InputError(
                f"{dataset} was taken with a polarization camera, whose pixels are interpolated and so are no ground "
                'truth for demosaicing. Capture with camera = "mono", or export it in the format results.'
            )
        return found
