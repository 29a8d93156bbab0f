"""What the dialog can make of a set of frames. Each calls the workflow that its command does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.widgets import typed
from polarlab.app.gui.widgets.words import without_options
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset

EXPOSURES, RETARDANCE, REFERENCE, AIR = "Exposures, ms", "Retardance, °", "Reference", "Air"
AXIS_OFFSET = "Axis offset, °"
_OPTIONS = {
    "--exposures-ms, or exposures_s in Python": "“Exposures”",
    "--exposures-ms": "“Exposures”",
    "--retardance-deg": "“Retardance”",
    "--axis-offset-deg": "“Axis offset”",
    "--reference": "“Reference”",
    "--air": "“Air”",
}


def in_field_words(message: str) -> str:
    """The workflows word their advice for the command line."""
    for option, field in _OPTIONS.items():
        message = message.replace(option, field)
    return without_options(message, "Click Import options, and state {}.")


@dataclass(frozen=True)
class CombineRequest:
    paths: Sequence[Path]
    texts: Mapping[str, str]
    """What was typed, by the fields' labels."""
    preset: ImportPreset

    def numbers(self, label: str) -> list[float]:
        return typed.numbers(self.texts[label], label.partition(",")[0])

    def folder(self, label: str) -> Path | None:
        return typed.path(self.texts[label], label) if self.texts[label].strip() else None


@dataclass(frozen=True)
class Combination:
    title: str
    hint: str
    fields: tuple[str, ...]
    plates: int
    """How many angles each frame's name holds."""
    ending: str
    """Of the result's name."""
    make: Callable[[CombineRequest, Path, Job], Sequence[str]]
    """Writes the result, and says what it rests on."""


def _merge(request: CombineRequest, output: Path, job: Job) -> Sequence[str]:
    from polarlab.app.workflows.polarimetry.bracket import merge_files, save_merged
    from polarlab.processing.hdr import merge_in_words

    exposures_s = list(map(typed.seconds, request.numbers(EXPOSURES))) or None
    frame = merge_files(request.paths, exposures_s, request.preset, progress=job.report_progress, cancel=job.cancel)
    save_merged(output, frame)
    return list(merge_in_words(frame))


def _stokes(request: CombineRequest, output: Path, job: Job) -> Sequence[str]:
    from polarlab.app.workflows.polarimetry.stokes import measure_stokes

    result = measure_stokes(
        request.paths[0],
        retardance_deg=request.numbers(RETARDANCE) or None,
        axis_offset_deg=typed.number(offset, "Axis offset") if (offset := request.texts[AXIS_OFFSET].strip()) else None,
        reference=request.folder(REFERENCE),
        preset=request.preset,
        progress=job.report_progress,
        cancel=job.cancel,
    )
    result.save(output)
    return [result.plate.in_words(), *result.notes]


def _mueller(request: CombineRequest, output: Path, job: Job) -> Sequence[str]:
    from polarlab.app.workflows.polarimetry.mueller import measure_mueller
    from polarlab.processing.polarimetry.mueller import Instrument

    if len(stated_deg := request.numbers(RETARDANCE)) > 2:
        raise InputError("Retardance: There are two plates. Give one value, or the light's and the camera's.")
    image = measure_mueller(
        request.paths[0],
        request.folder(AIR),
        instrument=Instrument.stated(stated_deg[0], stated_deg[-1]) if stated_deg else None,
        preset=request.preset,
        progress=job.report_progress,
        cancel=job.cancel,
    )
    image.save(output)
    return image.describe()


COMBINATIONS = (
    Combination(
        "HDR, from a bracket",
        "Raw frames of one still scene. Each records its exposure or is named for it, as 2.5ms.png is. Or type them.",
        (EXPOSURES,),
        0,
        "-merged.tif",
        _merge,
    ),
    Combination(
        "Full Stokes, from a plate's sweep",
        "A folder of frames that are named for the wave plate's fast axis in degrees, as 30.tif is.",
        (RETARDANCE, AXIS_OFFSET, REFERENCE),
        1,
        "-stokes.npz",
        _stokes,
    ),
    Combination(
        "Mueller matrix, from two plates",
        "A folder of frames that are named for the fast axes of the light's plate and the camera's, as 30_150.tif is.",
        (AIR, RETARDANCE),
        2,
        "-mueller.npz",
        _mueller,
    ),
)
