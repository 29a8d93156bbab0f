"""A network in training, as an NPZ of plain arrays: torch's own files are pickles."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from polarlab.processing.errors import InputError
from polarlab.processing.files.metadata import FileRecord
from polarlab.processing.files.writing import atomic_write
from polarlab.processing.learning.network.soap import Soap


class _Header(FileRecord):
    format: Literal["polarlab-network-checkpoint"] = "polarlab-network-checkpoint"
    version: Literal[1] = 1
    course: str
    step: int


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    course: str
    """Names the scenes, sensor and settings. Training goes on only from a checkpoint of the same course."""
    network: nn.Module
    optimizer: Soap

    @property
    def path(self) -> Path:
        return self.folder / f"{hashlib.sha256(self.course.encode()).hexdigest()[:16]}.npz"

    def write(self, step: int) -> None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}
        header = np.array(_Header(course=self.course, step=step).to_json())
        self.folder.mkdir(exist_ok=True)
        with atomic_write(self.path, overwrite=True) as file:
            np.savez(file, allow_pickle=False, header=header, **arrays)

    def restore(self) -> int:
        """Put the network and its optimizer back as they were, and give the number of steps that are done."""
        if not self.path.exists():
            return 0
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                header = _Header.model_validate_json(str(arrays["header"]))
                for name, tensor in self._tensors().items():
                    tensor.copy_(torch.from_numpy(arrays[name]))
        except (OSError, ValueError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {self.path} cannot be read. Delete it to start afresh.") from error
        return header.step

    def _tensors(self) -> dict[str, Tensor]:
        states = enumerate(self.optimizer.states)
        moments = {f"soap{index}.{name}": tensor for index, state in states for name, tensor in state.items()}
        return self.network.state_dict() | moments
