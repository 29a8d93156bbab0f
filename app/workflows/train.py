"""Training a model, on ground truth or on generated scenes, here or in a process of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.app.workflows.training_process import run_in_process
from polarlab.processing.arrays import Floats
from polarlab.processing.demosaic.model import Model
from polarlab.processing.errors import InputError
from polarlab.processing.files.ground_truth import GroundTruth, fingerprint, open_ground_truth
from polarlab.processing.files.writing import OutputExistsError, make_folder
from polarlab.processing.learning.atoms import draw_atoms
from polarlab.processing.learning.scenes import generate_scenes
from polarlab.processing.learning.training import LEAST_SIDE, train_model
from polarlab.processing.progress import Progress
from polarlab.processing.sheets import write_picture


@dataclass(frozen=True)
class TrainSettings:
    output: Path
    dataset: Path | None = None
    """Without one, scenes are generated."""
    tags: tuple[str, ...] = ()
    all_scenes: bool = False
    """Disregard the train and test tags."""
    include_flagged: bool = False
    bits: int | None = None
    generated_scenes: int = 600
    patches: int = 60_000
    rounds: int = 50
    seed: int = 0
    picture: bool = True
    overwrite: bool = False

    @property
    def picture_path(self) -> Path | None:
        return self.output.with_name(f"{self.output.stem}-atoms.png") if self.picture else None


@dataclass(frozen=True)
class TrainResult:
    model: Path
    picture: Path | None
    """A PNG of the atoms."""
    description: str
    scenes: tuple[str, ...]
    """The names of the dataset's scenes that were learned from."""
    notes: tuple[str, ...]
    """Sentences for the operator, such as which scenes were left out."""


def train(
    settings: TrainSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> TrainResult:
    """Train in this process, and write the model and its picture. `on_note` hears the notes before the long work."""
    truth = _prepare(settings, on_note)
    return _save(settings, truth, _learn(settings, truth, progress, cancel))


def train_in_subprocess(
    settings: TrainSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> TrainResult:
    """Like `train`, and it blocks too, but the work leaves this process free and `cancel` ends it at once.

    Only this process writes files, so killing the other leaves nothing behind.
    """
    truth = _prepare(settings, on_note)
    work = partial(_learn, settings, truth)
    model = run_in_process(work, progress or (lambda fraction: None), cancel, less_memory="fewer patches")
    return _save(settings, truth, model)


def _prepare(settings: TrainSettings, on_note: Callable[[str], None]) -> GroundTruth | None:
    """Find what can be found wrong before minutes are spent."""
    if settings.output.is_dir():
        raise InputError(f"{settings.output} is a folder. Name the model's file, such as model.npz.")
    for path in (settings.output, settings.picture_path):
        if path and path.exists() and not settings.overwrite:
            raise OutputExistsError(path)
    truth = None
    if settings.dataset is not None:
        truth = open_ground_truth(
            settings.dataset,
            tags=settings.tags,
            split=None if settings.all_scenes else "train",
            include_flagged=settings.include_flagged,
            bits=settings.bits,
        )
        for note in truth.notes:
            on_note(note)
    elif settings.tags:
        raise InputError("Generated scenes have no tags. Name a dataset, or leave the tags out.")
    make_folder(settings.output.parent)
    return truth


def _learn(
    settings: TrainSettings, truth: GroundTruth | None, progress: Progress | None, cancel: Event | None
) -> Model:
    fingerprints: list[Floats] = []

    def read(source: GroundTruth) -> Iterator[Floats]:
        for scene in source.scenes:
            channels = scene.load()
            if min(channels.shape[:2]) < LEAST_SIDE:
                raise InputError(f"{scene.name} is too small to learn from: each side needs {LEAST_SIDE} pixels.")
            fingerprints.append(fingerprint(channels))
            yield channels

    count = len(truth.scenes) if truth else settings.generated_scenes
    origin = f"scene{'s' * (count != 1)} of {truth.name}" if truth else "generated scenes"
    model = train_model(
        read(truth) if truth else generate_scenes(count, settings.seed),
        count,
        f"{count} {origin}, seed {settings.seed}",
        patches=settings.patches,
        rounds=settings.rounds,
        seed=settings.seed,
        progress=progress,
        cancel=cancel,
    )
    return replace(model, trained_on=np.stack(fingerprints)) if fingerprints else model


def _save(settings: TrainSettings, truth: GroundTruth | None, model: Model) -> TrainResult:
    model.save(settings.output, overwrite=settings.overwrite)
    if settings.picture_path:
        write_picture(settings.picture_path, draw_atoms(model), overwrite=settings.overwrite)
    names = tuple(scene.name for scene in truth.scenes) if truth else ()
    return TrainResult(settings.output, settings.picture_path, model.description, names, truth.notes if truth else ())
