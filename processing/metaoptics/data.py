"""The scenes that a recipe trains on, split 85:10:5 into training, validation and test."""

from dataclasses import dataclass
from threading import Event

import numpy as np

from polarlab.processing.arrays import Floats
from polarlab.processing.errors import InputError
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.scenes import stokes_scene
from polarlab.processing.progress import raise_if_cancelled

_MOST_BYTES = 16e9


@dataclass(frozen=True)
class Splits:
    """Each is (scenes, wavelengths, 4, side, side)."""

    training: Floats
    validation: Floats
    test: Floats


def split_ranges(count: int) -> tuple[range, range, range]:
    """The indices of each split. Validation and test get at least one."""
    test = count - max(round(0.05 * count), 1)
    validation = test - max(round(0.1 * count), 1)
    return range(validation), range(validation, test), range(test, count)


def load_splits(recipe: Recipe, cancel: Event | None = None) -> Splits:
    shape = (recipe.scenes, len(recipe.wavelengths_um), 4, recipe.scene_px, recipe.scene_px)
    if 4 * np.prod(shape, dtype=float) > _MOST_BYTES:
        raise InputError(f"{recipe.scenes} scenes of this size need over 16 GB of memory. Ask for fewer.")
    scenes = np.empty(shape, np.float32)
    for index in range(recipe.scenes):
        raise_if_cancelled(cancel)
        scenes[index] = stokes_scene(recipe.seed, index, recipe.scene_px, shape[1])
    return Splits(*(scenes[indices.start : indices.stop] for indices in split_ranges(recipe.scenes)))
