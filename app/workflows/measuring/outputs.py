"""The files that the measuring commands write: their names, and their account of what was measured."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from polarlab.app.workflows.measuring.sources import LiveSource, Source
from polarlab.processing.core.conventions import CONVENTIONS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments.experiment import is_denoised
from polarlab.processing.experiments.table import calibration_of, polarlab_version
from polarlab.processing.files.opened import Item
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.storage.metadata import FrameMetadata
from polarlab.processing.storage.writing import OutputExistsError


def provenance(frame: RawFrame, **files: Source) -> dict[str, object]:
    return {
        "polarlab": polarlab_version(),
        **{
            role: {"camera": path.name} if isinstance(path, LiveSource) else SourceFile.of(path).model_dump()
            for role, path in files.items()
        },
        "frame": FrameMetadata.of(frame.uncorrected()).model_dump(mode="json"),
        "calibration": frame.calibration,
        "conventions": dict(CONVENTIONS),
    }


def region_provenance(item: Item, source: str, sha256: str | None) -> dict[str, object]:
    """For plain regions, which may be measured on whole images too."""
    return {
        "polarlab": polarlab_version(),
        "source": source,
        "sha256": sha256,
        "layout": item.layout.name if isinstance(item, RawFrame) else None,
        "simulated": item.simulated,
        "calibration": calibration_of(item) or None,
        "denoised": is_denoised(item),
        "conventions": {key: CONVENTIONS[key] for key in ("s0", "s1", "s2", "dolp", "aop")},
    }


def require_outputs(outputs: Mapping[str, Path | None], inputs: list[Source], *, overwrite: bool) -> None:
    """Refuse unfit names before any work is done. `outputs` is by suffix."""
    for suffix, path in outputs.items():
        if path is not None:
            if path.suffix.lower() != suffix:
                raise InputError(f"{path} will be a {suffix} file. End its name with {suffix}.")
            require_output(path, inputs, overwrite=overwrite)


def require_output(path: Path, inputs: Iterable[Source], *, overwrite: bool) -> None:
    if path.exists() and any(isinstance(each, Path) and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is being read. Choose another name for the output.")
    if path.exists() and not overwrite:
        raise OutputExistsError(path)
