"""Results as JSON and as lines of text, and the files of maps."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.experiments.experiment import CIRCULAR_KEYS, EXTENT_KEYS, Result
from polarlab.processing.experiments.result import RegionResult
from polarlab.processing.experiments.table import Origin, numbers
from polarlab.processing.measuring.statistics import plus_minus
from polarlab.processing.storage.archive import write_archive

REPORT_VERSION = 1
_STATISTICS = (
    *(f"{name}{part}" for name in ("s0", "dolp", "aop") for part in ("", "_uncertainty", "_interval")),
    *("s1", "s2", "dolp_uncorrected", "cells", "clipped_cells", "imbalance"),
)


def region_as_json(result: Result, name: str, origin: Origin, provenance: Mapping[str, object]) -> dict[str, Any]:
    """Lists have one value a colour. What is not known, such as a missing angle, is null."""
    region = result.regions[name]
    return {
        "version": REPORT_VERSION,
        "region": name,
        "shape": str(region.shape),
        "colours": list(region.colours),
        **{key: numbers(getattr(region.statistics, key, np.zeros(0))) for key in _STATISTICS},
        **{key: numbers(region.value(key)) for key in EXTENT_KEYS},
        **{key: numbers(region.values[key]) for key in CIRCULAR_KEYS if key in region.values},
        "histograms": {
            key: [{"edges": numbers(each.edges), "shares": numbers(each.shares)} for each in histograms]
            for key, histograms in (region.spread.histograms if region.spread else {}).items()
        },
        "marks": list(region.marks),
        "warnings": [*origin.warnings, *region.warnings],
        "frame": origin.frame,
        "time_s": result.time_s,
        "averaged_frames": len(origin.frames),
        **result.experiment.report(region),
        "inputs": result.experiment.inputs() | {"frames": list(origin.frames)},
        "provenance": provenance,
    }


def region_in_words(region: RegionResult, words: Callable[[RegionResult, int], str]) -> str:
    """One indented line a colour: its name, what `words` says of its numbers, and its marks."""
    lines = (
        f"  {colour:4}  {words(region, index)}" + f"  [{marks}]" * bool(marks)
        for index, (colour, marks) in enumerate(zip(region.colours, region.marks, strict=True))
    )
    return "\n".join(lines)


def statistics_in_words(region: RegionResult, colour: int) -> str:
    if not (statistics := region.statistics):
        return "nothing to measure"
    cells, (_, s0, dolp, aop, _) = statistics.cells[colour], statistics.in_words()[colour]
    dolp = f"DoLP {dolp}" if np.isfinite(statistics.dolp[colour]) else dolp
    aop = f"AoP {aop}" if statistics.has_angle[colour] else aop
    text = f"S0 {s0}  {dolp}  {aop}" if cells else "nothing to measure"
    if cells and (circular := statistics.circular):
        parts = {
            "S3": plus_minus(circular.s3[colour], circular.s3_uncertainty[colour], "z.6g"),
            "DoP": plus_minus(circular.dop[colour], circular.dop_uncertainty[colour], ".5f"),
            "ellipticity": plus_minus(
                circular.ellipticity[colour], circular.ellipticity_uncertainty[colour], "z.3f", "°"
            ),
        }
        text = "  ".join(
            [text, *(f"{name} {each}" for name, each in parts.items() if each), circular.hand_in_words(colour)]
        )
    return f"{text}  ({cells} cells, {statistics.clipped_cells[colour]} clipped)"


def write_maps(path: Path, maps: Mapping[str, Array], description: Mapping[str, object], *, overwrite: bool) -> None:
    write_archive(path, {"description": json.dumps(description), **maps}, overwrite=overwrite)
