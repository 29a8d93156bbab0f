"""The scores of demosaicing methods as a table, CSV or JSON."""

import csv
import io
import json
import math
from dataclasses import asdict, astuple
from importlib.metadata import version
from pathlib import Path

from polarlab.app.workflows.datasets.evaluate import Evaluation
from polarlab.processing.core.conventions import CONVENTIONS
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.metrics import BORDER_PX, DEFINITIONS, Scores
from polarlab.processing.storage.spreadsheet import spreadsheet_text
from polarlab.processing.storage.writing import atomic_write

HEADINGS = ("PSNR dB", "SSIM", "CIEDE2000", "S0 dB", "DoLP dB", "AoP °")
"""For the fields of `Scores`, in order."""
REPORT_FORMATS = ("table", "csv", "json")

_DECIMALS = (2, 4, 2, 2, 2, 2)


def format_scores(scores: Scores) -> tuple[str, ...]:
    """The cells under `HEADINGS`."""
    pairs = zip(astuple(scores), _DECIMALS, strict=True)
    return tuple("-" if value is None else f"{value:.{decimals}f}" for value, decimals in pairs)


def format_report(evaluation: Evaluation, report_format: str, *, per_scene: bool = False) -> str:
    require_report_format(report_format)
    return {"table": _as_table, "csv": _as_csv, "json": _as_json}[report_format](evaluation, per_scene)


def write_report(
    path: Path, evaluation: Evaluation, report_format: str, *, per_scene: bool = False, overwrite: bool = False
) -> None:
    text = format_report(evaluation, report_format, per_scene=per_scene) + "\n"
    with atomic_write(path, overwrite=overwrite) as file:
        # Excel reads UTF-8 only behind a byte order mark.
        file.write(text.encode("utf-8-sig" if report_format == "csv" else "utf-8", "backslashreplace"))


def require_report_format(report_format: str) -> None:
    if report_format not in REPORT_FORMATS:
        raise InputError(f"Unknown format {report_format!r}. Choose one of {', '.join(REPORT_FORMATS)}.")


def _as_table(evaluation: Evaluation, per_scene: bool) -> str:
    count = len(evaluation.results[0].scenes)
    rows: list[tuple[str, ...]] = [(f"{count} scene{'s' * (count != 1)}, {evaluation.sensor}", *HEADINGS)]
    for result in evaluation.results:
        rows.append((result.label, *format_scores(result.mean)))
        if per_scene:
            rows += [(f"  {name}", *format_scores(scores)) for name, scores in result.scenes.items()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)


def _as_csv(evaluation: Evaluation, per_scene: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    gain = [] if evaluation.gain_db is None else [evaluation.gain_db]
    writer.writerow(["method", "scene", "scenes", "trained_on", *DEFINITIONS, *["gain_db"] * len(gain)])
    for result in evaluation.results:
        label = spreadsheet_text(result.label)
        writer.writerow([label, "", len(result.scenes), len(result.trained_on), *astuple(result.mean), *gain])
        for name, scores in result.scenes.items() if per_scene else ():
            cells = [label, spreadsheet_text(name), 1, int(name in result.trained_on), *astuple(scores)]
            writer.writerow([*cells, *gain])
    return text.getvalue().rstrip("\n")


def _as_json(evaluation: Evaluation, per_scene: bool) -> str:
    def numbers(scores: Scores) -> dict[str, float | str | None]:
        return {name: "Infinity" if value == math.inf else value for name, value in asdict(scores).items()}

    methods = [
        {"label": result.label, "method": result.method, "settings": result.settings}
        | {"trained_on": result.trained_on, "mean": numbers(result.mean)}
        | ({"scenes": {name: numbers(scores) for name, scores in result.scenes.items()}} if per_scene else {})
        for result in evaluation.results
    ]
    report = {
        "format": "polarlab-evaluation",
        "version": 1,
        "polarlab_version": version("polarlab"),
        "dataset": evaluation.dataset,
        "scenes": list(evaluation.results[0].scenes),
        "layout": evaluation.layout.name,
        "gain_db": evaluation.gain_db,
        "methods": methods,
        "notes": evaluation.notes,
        "warnings": evaluation.warnings,
        "border_px": BORDER_PX,
        "definitions": DEFINITIONS,
        "conventions": dict(CONVENTIONS),
    }
    return json.dumps(report, indent=2, allow_nan=False)
