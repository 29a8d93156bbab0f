"""Training a model, on ground truth or on generated scenes, here or in a process of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.app.workflows.datasets.selection import SceneSelection
from polarlab.app.workflows.runtime.child_process import CHECKPOINT_GRACE_S, run_in_process
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.extras import require_extra
from polarlab.processing.core.progress import Progress
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.files.scenes.finding import SceneSet
from polarlab.processing.images.truth import fingerprint
from polarlab.processing.learning.atoms import draw_atoms
from polarlab.processing.learning.network.scenes import by_sensor, generated_squares, squares_needed, squares_of
from polarlab.processing.learning.scenes import generate_scenes
from polarlab.processing.learning.training import MIN_SIDE, train_model
from polarlab.processing.render.page import write_picture
from polarlab.processing.storage.writing import discard, prepare_output, require_free_name

STEPS_FROM_SCRATCH, STEPS_TO_ADAPT = 22_000, 2000

_CROPS_FROM_SCRATCH, _CROPS_TO_ADAPT = 64, 4
"""In each step. Training from scratch is work for a GPU, and adapting must be bearable without one."""
_FITTING_IN_STEPS = 1500
"""The filter and dictionaries take about as long as so many steps, which shares out the progress bar."""


@dataclass(frozen=True)
class TrainSettings(SceneSelection):
    output: Path
    dataset: Path | None = None
    """Without one, scenes are generated."""
    all_scenes: bool = False
    """Disregard the train and test tags."""
    generated_scenes: int = 600
    patches: int = 60_000
    rounds: int = 50
    seed: int = 0
    picture: bool = True
    overwrite: bool = False
    network: bool = False
    """Train the networks too: from scratch on generated scenes, or from the shipped ones on a dataset."""
    steps: int | None = None

    @property
    def network_steps(self) -> int:
        return self.steps or (STEPS_TO_ADAPT if self.dataset else STEPS_FROM_SCRATCH)

    @property
    def checkpoints(self) -> Path:
        """The folder from which interrupted networks go on. It is removed once the model is saved."""
        return self.output.with_name(f"{self.output.name}.checkpoints")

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
    in_subprocess: bool = False,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> TrainResult:
    """Block until the model and its picture are written. `on_note` hears the notes before the long work.

    With `in_subprocess`, the work leaves this process free, and `cancel` ends it at once. The other process writes
    only checkpoints, so killing it leaves no half of a model behind.
    """
    truth = _prepare(settings, on_note)
    work, report = partial(_learn, settings, truth), progress or (lambda fraction: None)
    if in_subprocess:
        grace_s = CHECKPOINT_GRACE_S if settings.network else 0.0
        model = run_in_process(work, report, cancel, less_memory="fewer patches", grace_s=grace_s)
    else:
        model = work(report, cancel)
    return _save(settings, truth, model)


def _prepare(settings: TrainSettings, on_note: Callable[[str], None]) -> SceneSet | None:
    """Find what can be found wrong before minutes are spent."""
    require_free_name(settings.output, overwrite=settings.overwrite)
    if settings.picture_path:
        require_free_name(settings.picture_path, overwrite=settings.overwrite)
    if settings.network:
        require_extra("train", "Training a network")
    truth = None
    if settings.dataset is not None:
        truth = settings.scenes_of(settings.dataset, None if settings.all_scenes else "train")
        for note in truth.notes:
            on_note(note)
    elif settings.tags:
        raise InputError("Generated scenes have no tags. Name a dataset, or leave the tags out.")
    prepare_output(settings.output, overwrite=settings.overwrite)
    return truth


def _learn(settings: TrainSettings, truth: SceneSet | None, report: Progress, cancel: Event | None) -> Model:
    fingerprints: list[Floats] = []
    squares: list[Array] = []
    rng = np.random.default_rng(settings.seed)
    share = _FITTING_IN_STEPS / (_FITTING_IN_STEPS + settings.network_steps) if settings.network else 1.0

    def read(source: SceneSet) -> Iterator[Floats]:
        for scene in source.scenes:
            channels = scene.load()
            if min(channels.shape[:2]) < MIN_SIDE:
                raise InputError(f"{scene.name} is too small to learn from: each side needs {MIN_SIDE} pixels.")
            fingerprints.append(fingerprint(channels))
            if settings.network:
                squares.extend(squares_of(rng, channels, len(source.scenes)))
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
        progress=lambda fraction: report(share * fraction),
        cancel=cancel,
    )
    if settings.network:
        model = _with_networks(model, settings, squares, lambda done: report(share + (1 - share) * done), cancel)
    return replace(model, trained_on=np.stack(fingerprints)) if fingerprints else model


def _with_networks(
    model: Model, settings: TrainSettings, squares: list[Array], progress: Progress, cancel: Event | None
) -> Model:
    from polarlab.processing.learning.network.loop import Course, Networks, train_networks

    steps, seed, checkpoints = settings.network_steps, settings.seed, settings.checkpoints
    if settings.dataset:
        starts = {
            colours: {name: Networks(each.large_networks[name], each.networks[name]) for name in each.networks}
            for colours, each in load_model().priors.items()
        }
        course = Course(by_sensor(squares), steps, _CROPS_TO_ADAPT, seed, checkpoints, starts)
        squares.clear()
    else:
        generated = generated_squares(squares_needed(steps * _CROPS_FROM_SCRATCH), seed, cancel)
        course = Course(generated, steps, _CROPS_FROM_SCRATCH, seed, checkpoints)
    priors = {
        colours: replace(
            model.priors[colours],
            networks={name: pair.quick for name, pair in pairs.items()},
            large_networks={name: pair.large for name, pair in pairs.items()},
        )
        for colours, pairs in train_networks(course, progress, cancel).items()
    }
    return replace(model, priors=priors)


def _save(settings: TrainSettings, truth: SceneSet | None, model: Model) -> TrainResult:
    model.save(settings.output, overwrite=settings.overwrite)
    if settings.network:
        discard(settings.checkpoints)
    if settings.picture_path:
        write_picture(settings.picture_path, draw_atoms(model), overwrite=settings.overwrite)
    names = tuple(scene.name for scene in truth.scenes) if truth else ()
    return TrainResult(settings.output, settings.picture_path, model.description, names, truth.notes if truth else ())
