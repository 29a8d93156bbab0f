"""`admm`: sparse representation by dictionaries."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

from polarlab.processing.demosaic.method import AutoUse, GpuPath, Method, MethodSetup

if TYPE_CHECKING:
    from polarlab.processing.demosaic.plain.blocks import Definition
    from polarlab.processing.demosaic.tiles import Solver

# Over all iterations. A GPU runs every step on every patch, while the CPU stops where a block has settled.
_MAX_GPU_ATOMS = 128


@lru_cache(maxsize=8)
def _solver(setup: MethodSetup) -> "Solver":
    from polarlab.processing.demosaic.tuned.admm import Admm

    priors = setup.model.for_sensor(setup.layout.colours)
    return Admm(setup.layout, priors.covariance, priors.dictionaries, setup.admm)


def _definition(setup: MethodSetup, _noisy: bool) -> "Definition":
    from polarlab.processing.demosaic.plain.admm import PlainAdmm

    priors = setup.model.for_sensor(setup.layout.colours)
    return PlainAdmm(setup.layout, priors.covariance, priors.dictionaries, setup.admm)


def _gpu_refusal(setup: MethodSetup) -> str | None:
    admm = setup.admm
    atoms = admm.most_iterations * (admm.chromatic_atoms + admm.polarimetric_atoms)
    if admm.coder == "omp" and atoms <= _MAX_GPU_ATOMS:
        return None
    return f"On a GPU, ADMM takes only the omp coder, and {_MAX_GPU_ATOMS} atoms over all iterations."


ADMM = Method(
    name="admm",
    title="ADMM",
    rank=40,
    help="sparse coding",
    solver=_solver,
    # Each iteration reaches a patch further, but what arrives from beyond this no longer shows.
    reach_px=32,
    fade_stops=math.inf,
    keeps_samples_for=(1, 3),
    uses_model=True,
    denoises=True,
    takes_presets=True,
    gpu=GpuPath(definition=_definition, trial="admm", bytes_per_pixel=5000, is_continuous=False, refusal=_gpu_refusal),
    auto=AutoUse(rank=10, max_step_px=2),
    scored_by_default=True,
)
