"""Training the networks, one for each kind of sensor."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np
import torch
from torch import Tensor

from polarlab.processing.arrays import Array
from polarlab.processing.demosaic.neural import BORDER, PAIRINGS, Network, Pairing
from polarlab.processing.errors import PolarlabError
from polarlab.processing.learning.network.batches import Batch, Sensor, draw_batch
from polarlab.processing.learning.network.checkpoint import Checkpoint
from polarlab.processing.learning.network.export import exported
from polarlab.processing.learning.network.graphs import load_weights
from polarlab.processing.learning.network.layers import DemosaicNetwork
from polarlab.processing.learning.network.soap import Soap
from polarlab.processing.learning.network.start import fit_linear_start
from polarlab.processing.progress import Progress, raise_if_cancelled

# Mono has less to learn, and a network for adjacent pairs starts from the one for diagonal pairs.
_SHARES = {
    Sensor(3, "diagonal"): 1.0,
    Sensor(3, "adjacent"): 0.08,
    Sensor(1, "diagonal"): 0.4,
    Sensor(1, "adjacent"): 0.05,
}
_RATE, _ADAPTING_RATE = 2.5e-3, 1e-3
_WARM_UP_STEPS = 40
_CHECKPOINT_INTERVAL_S = 60.0
_START_BATCHES = 12
_BIAS_WEIGHT = 25.0
_UNSCORED_BLOCKS = 3
"""Near a crop's edge, the network sees padding."""


@dataclass(frozen=True)
class Course:
    scenes: Sequence[Array]
    """(H, W, 4, C) each, with sides of at least `CROP_PX`."""
    steps: int
    """For the colour network of Sony's cell. The others take a share of as many."""
    seed: int
    checkpoints: Path
    """A folder, from which an interrupted training goes on."""
    starts: Mapping[int, Mapping[Pairing, Network]] | None = None
    """Networks to adapt, by the number of colours."""

    def steps_for(self, sensor: Sensor) -> int:
        return max(round(self.steps * _SHARES[sensor]), 1)

    def scenes_for(self, sensor: Sensor) -> list[Array]:
        return [scene for scene in self.scenes if scene.shape[3] >= sensor.colours]


def train_networks(
    course: Course, progress: Progress | None = None, cancel: Event | None = None
) -> dict[int, dict[Pairing, Network]]:
    sensors = [sensor for sensor in _SHARES if course.scenes_for(sensor)]
    total, done = sum(map(course.steps_for, sensors)), 0
    networks: dict[int, dict[Pairing, Network]] = {}

    def report(step: int) -> None:
        if progress:
            progress((done + step) / total)

    for sensor in sensors:
        learned = networks.setdefault(sensor.colours, {})
        start = course.starts[sensor.colours][sensor.pairing] if course.starts else learned.get("diagonal")
        learned[sensor.pairing] = train_network(course, sensor, start, report, cancel)
        done += course.steps_for(sensor)
    return networks


def train_network(
    course: Course, sensor: Sensor, start: Network | None, report: Callable[[int], None], cancel: Event | None
) -> Network:
    scenes, steps = course.scenes_for(sensor), course.steps_for(sensor)
    stream = [course.seed, sensor.colours, PAIRINGS.index(sensor.pairing)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(course.seed)
        network = DemosaicNetwork(sensor.colours)
    if start:
        load_weights(network, start.onnx)
    else:
        rng = np.random.default_rng(stream)
        fit_linear_start(network, sensor, [draw_batch(rng, scenes, sensor) for _ in range(_START_BATCHES)])
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = Soap(network.parameters())
    digest = hashlib.sha256(b"".join(scene[::32, ::32].tobytes() for scene in scenes)).hexdigest()
    checkpoint = Checkpoint(course.checkpoints, f"{digest} {stream} {steps}", network, optimizer)
    peak_rate = _ADAPTING_RATE if course.starts else _RATE
    saved_at_s = time.monotonic()
    for step in range(checkpoint.restore() + 1, steps + 1):
        # Each step has its own random numbers, so that an interruption changes nothing.
        batch = draw_batch(np.random.default_rng([*stream, step]), scenes, sensor)
        network.zero_grad()
        loss = _loss(network(batch.blocks.to(device), batch.variances.to(device)), batch, sensor)
        loss.backward()  # type: ignore[no-untyped-call]
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            raise PolarlabError("The network's training ran out of range. Check that the scenes lie within 0 to 1.")
        optimizer.step(step, peak_rate * min(step / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.8 + 0.003))
        if step == steps or time.monotonic() - saved_at_s > _CHECKPOINT_INTERVAL_S or (cancel and cancel.is_set()):
            checkpoint.write(step)
            saved_at_s = time.monotonic()
        raise_if_cancelled(cancel)
        report(step)
    return exported(network)


def _loss(channels: Tensor, batch: Batch, sensor: Sensor) -> Tensor:
    """Each crop's error in decibels, of the channels and of S1/S0 and S2/S0: how methods are judged."""
    truth = batch.truth[:, _UNSCORED_BLOCKS:-_UNSCORED_BLOCKS, _UNSCORED_BLOCKS:-_UNSCORED_BLOCKS].to(channels.device)
    trim = _UNSCORED_BLOCKS - BORDER
    truth = truth.flatten(1, 3)
    errors = channels[:, trim:-trim, trim:-trim].reshape(truth.shape) - truth
    to_polarized = np.column_stack([np.cos(2 * sensor.angles_rad), np.sin(2 * sensor.angles_rad)])
    to_polarized, to_s0 = (np.kron(each, np.eye(sensor.colours)) for each in (to_polarized, np.full((4, 2), 0.5)))
    relative = errors @ errors.new_tensor(to_polarized) / ((truth @ truth.new_tensor(to_s0)).abs() + 0.02)
    # The floors keep crops that are nearly perfect already from taking all the attention.
    return ((_power(errors) + 1.5e-5).log() + 0.5 * (_power(relative) + 4e-5).log()).mean()


def _power(errors: Tensor) -> Tensor:
    """Of (crops, pixels, values). What a whole crop shares counts far more, since averaging will not remove it."""
    return errors.square().mean((1, 2)) + _BIAS_WEIGHT * errors.mean(1).square().mean(1)
