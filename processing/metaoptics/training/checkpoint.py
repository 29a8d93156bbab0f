"""An unfinished training, as an NPZ of plain arrays: torch's own files are pickles."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from polarlab.processing.errors import InputError
from polarlab.processing.files.metadata import FileRecord
from polarlab.processing.files.writing import atomic_write
from polarlab.processing.metaoptics.recipe import Recipe


@dataclass
class TrainingState:
    step: int = 0
    history: list[tuple[int, float, float]] = field(default_factory=list)
    recent_losses: list[float] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def validations_since_best(self) -> int:
        return int(np.argmin([loss for *_, loss in reversed(self.history)])) if self.history else 0


class _Header(FileRecord):
    format: Literal["polarlab-checkpoint"] = "polarlab-checkpoint"
    version: Literal[1] = 1
    recipe: Recipe
    step: int
    history: list[tuple[int, float, float]]
    recent_losses: list[float]


def write_checkpoint(
    path: Path, model: nn.Module, recipe: Recipe, optimizer: torch.optim.Optimizer, state: TrainingState
) -> None:
    header = _Header(recipe=recipe, step=state.step, history=state.history, recent_losses=state.recent_losses)
    groups = {"now": model.state_dict(), "best": state.best}
    groups |= {f"adam{index}": moments for index, moments in optimizer.state_dict()["state"].items()}
    arrays = {
        f"{group}/{name}": each.cpu().numpy() for group, values in groups.items() for name, each in values.items()
    }
    with atomic_write(path, overwrite=True) as file:
        np.savez(file, allow_pickle=False, header=np.array(header.to_json()), **arrays)


def read_checkpoint(path: Path, model: nn.Module, recipe: Recipe, optimizer: torch.optim.Optimizer) -> TrainingState:
    """Put the model and the optimizer back as they were."""
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = _Header.model_validate_json(str(arrays["header"]))
            for key in set(arrays) - {"header"}:
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = torch.tensor(arrays[key])
        changed = [key for key, value in recipe if getattr(header.recipe, key) != value]
        if not changed:
            model.load_state_dict(groups["now"])
            moments = {int(name[4:]): values for name, values in groups.items() if name.startswith("adam")}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    except (OSError, ValueError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"The checkpoint {path} cannot be read. Delete it to start afresh.") from error
    if changed:
        raise InputError(f"{path} belongs to a recipe with another {changed[0]}. Delete it, or choose another output.")
    return TrainingState(header.step, list(header.history), list(header.recent_losses), groups.get("best", {}))
