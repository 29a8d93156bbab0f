"""Choosing the scenes that serve as ground truth."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.core.words import in_words
from polarlab.processing.files.formats.depth import require_valid_bits
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.decoding import BAYER_ORDERS
from polarlab.processing.files.scenes.finding import SceneSet, SceneSource, find_scenes, is_own_folder
from polarlab.processing.storage.names import listed

Split = Literal["train", "test"]


def open_ground_truth(
    path: Path | str,
    *,
    tags: Sequence[str] = (),
    split: Split | None = None,
    include_flagged: bool = False,
    bits: int | None = None,
    black_level: float | None = None,
    gamma: str | None = None,
    angles: Sequence[float] | str | None = None,
    axes: str | None = None,
    array: str | None = None,
    row_order: str | None = None,
    bayer: str | None = None,
    insist: bool = False,
    with_mosaics: bool = False,
) -> SceneSet:
    """The scenes that have all `tags`. With a `split`, those tagged so or, if none is, those not tagged the other way.

    `tags` that name a split overrule `split`. The other keywords describe files from other programs, as those of an
    import preset do. `bayer` is the order, such as RGGB, of angle images that still hold their Bayer pattern.
    Mosaics are no ground truth, and are refused unless they are asked for `with_mosaics`.
    """
    require_valid_bits(bits)
    if bayer is not None and bayer.upper() not in BAYER_ORDERS:
        raise InputError(f"Unknown Bayer order {bayer!r}. Use {in_words(BAYER_ORDERS, 'or')}.")
    described = {"bits": bits, "black_level": black_level, "angles": angles, "axes": axes, "array": array}
    layout = IMX250MYR.with_bayer_order(bayer.upper()) if bayer else None
    others = {"layout": layout, "gamma": gamma, "row_order": row_order, "insist": insist}
    found = find_scenes(path := Path(path), ImportPreset.of(described | others))
    if found.holds_mosaics and not with_mosaics:
        raise InputError(
            f"{path} holds mosaics, which measure one channel a pixel and so are no ground truth. "
            "Use a dataset that was captured through a turning polarizer."
        )
    if not found.scenes:
        raise InputError(f"{path} holds no ground truth, as it has no accepted scene yet. Capture one first.")
    if fault := next((scene.fault for scene in found.scenes if scene.fault), ""):
        raise InputError(fault)
    notes = list(found.notes)
    stated = [
        f"--{key.replace('_', '-')}" for key, value in (described | {"bayer": bayer}).items() if value is not None
    ]
    if stated and is_own_folder(path):
        notes.append(f"Polarlab's own scenes record their levels, so {' and '.join(stated)} cannot change them.")
    scenes = _chosen(list(found.scenes), tags, split, include_flagged, notes)
    return replace(found, scenes=tuple(scenes), notes=tuple(notes))


def _chosen(
    scenes: list[SceneSource], tags: Sequence[str], split: Split | None, include_flagged: bool, notes: list[str]
) -> list[SceneSource]:
    def keep(kept: list[SceneSource], reason: str, remedy: str) -> list[SceneSource]:
        if not kept:
            raise InputError(f"Every chosen scene is {reason}. {remedy}")
        names = {scene.name for scene in kept}
        if others := [scene.name for scene in scenes if scene.name not in names]:
            notes.append(f"Left out {len(others)} of {len(scenes)} scenes as {reason}: {listed(others)}.")
        return kept

    known = sorted({tag for scene in scenes for tag in scene.tags})
    has_split = split is not None and any(scene.has_tag(split) for scene in scenes)
    scenes = [scene for scene in scenes if all(map(scene.has_tag, tags))]
    if not scenes:
        choices = f"The tags are: {listed(known, 20)}." if known else "These scenes have no tags."
        raise InputError(f"No scene is tagged {' and '.join(tags)}. {choices}")
    if split and not {"train", "test"} & {tag.strip().casefold() for tag in tags}:
        other, remedy = "test" if split == "train" else "train", f"Tag some as {split}, or use --all."
        if has_split:
            scenes = keep([scene for scene in scenes if scene.has_tag(split)], f"not tagged {split}", remedy)
        scenes = keep([scene for scene in scenes if not scene.has_tag(other)], f"tagged {other}", remedy)
    if not include_flagged:
        clean = [scene for scene in scenes if not scene.flagged]
        scenes = keep(clean, "flagged by the checks", "Retake them, or use --include-flagged.")
    return scenes
