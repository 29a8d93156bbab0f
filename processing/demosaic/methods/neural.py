"""`neural` and `neural-large`: the same steps, around a compact network or a larger one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from polarlab.processing.core.errors import InputError
from polarlab.processing.demosaic.method import AutoUse, GpuPath, Method, MethodSetup

if TYPE_CHECKING:
    from polarlab.processing.demosaic.plain.blocks import Definition
    from polarlab.processing.demosaic.tiles import Solver
    from polarlab.processing.demosaic.tuned.neural import Network


def _network(setup: MethodSetup) -> "Network":
    from polarlab.processing.demosaic.tuned.neural import pairing_of

    priors = setup.model.for_sensor(setup.layout.colours)
    if not priors.networks:
        raise InputError("This model has no network. Choose admm or wiener, or train with `polarlab train --network`.")
    networks = priors.large_networks if setup.method == NEURAL_LARGE.name else priors.networks
    if not networks:
        raise InputError("This model has no large network. Choose neural, or train with `polarlab train --network`.")
    return networks[pairing_of(setup.layout)]


def _solver(setup: MethodSetup) -> "Solver":
    from polarlab.processing.demosaic.tuned.neural import Neural

    return Neural(setup.layout, _network(setup))


def _definition(setup: MethodSetup, noisy: bool) -> "Definition":
    from polarlab.processing.demosaic.plain.neural import PlainNeural

    return PlainNeural(setup.layout, _network(setup), noisy=noisy)


def _reach_px(setup: MethodSetup) -> int:
    from polarlab.processing.demosaic.tiles import BLOCK

    return BLOCK * (_network(setup).reach + 1) - 1


NEURAL = Method(
    name="neural",
    title="Neural",
    rank=50,
    help="a compact network",
    solver=_solver,
    reach_px=_reach_px,
    fade_stops=14,
    keeps_samples_for=(1, 3),
    uses_model=True,
    lacking=lambda model: None if model.has_networks else "network",
    denoises=True,
    gpu=GpuPath(definition=_definition, trial="neural", bytes_per_pixel=2000),
    auto=AutoUse(rank=20, max_step_px=2),
    scored_by_default=True,
)
NEURAL_LARGE = replace(
    NEURAL,
    name="neural-large",
    title="Neural (large)",
    rank=60,
    help="more accurate, and slower",
    lacking=lambda model: NEURAL.lacking(model) or (None if model.has_large_networks else "large network"),
    gpu=GpuPath(definition=_definition, trial="neural", bytes_per_pixel=2500),
    auto=None,
    scored_by_default=False,
)
