"""Reading and writing a project, and finding its files."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from polarlab.app.workflows.calibration.store import look_up
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.project.links import LinkedFiles, fingerprint
from polarlab.app.workflows.project.record import ExperimentName, ProjectRecord, Role
from polarlab.processing.applications import Reference
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments import Experiment, OpticalRotation
from polarlab.processing.files.inputs import find_inputs
from polarlab.processing.files.opened import Item
from polarlab.processing.measuring import RegionSet
from polarlab.processing.measuring.region_file import MAX_PROJECT_BYTES
from polarlab.processing.storage.archive import open_archive, read_record, write_archive


class Obstacle(Enum):
    MISSING = auto()
    CHANGED = auto()
    ON_NETWORK = auto()


@dataclass(frozen=True)
class SourceFinding:
    paths: list[Path]
    """Empty unless all are there."""
    obstacle: Obstacle | None = None
    words: str = ""


@dataclass(frozen=True)
class Project:
    """Loading one reads nothing but the project's own file."""

    settings: ProjectRecord
    regions: RegionSet | None = None
    references: Mapping[ExperimentName, Reference] = field(default_factory=dict)
    folder: Path = Path()
    """Where its relative links start."""

    @staticmethod
    def load(path: Path | str) -> "Project":
        with open_archive(Path(path), "project", "Choose a file that Save project wrote.", MAX_PROJECT_BYTES) as arrays:
            settings = read_record(ProjectRecord, arrays["project"])
            regions = RegionSet.model_validate_json(str(arrays["regions"])) if "regions" in arrays else None
            references = {name: Reference.read(arrays, f"{name}/") for name in settings.references}
            if (bands := settings.birefringence.bands) and bands.plates and not bands.calibrated:
                raise ValueError("No bands explain the plates.")
            return Project(settings, regions, references, Path(path).absolute().parent)

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        folder = Path(path).absolute().parent
        files = {role: self._linked_from(folder, role) for role in self.settings.files}
        contents: dict[str, Any] = {"project": self.changed(files=files).settings}
        contents |= {"regions": self.regions} if self.regions else {}
        for name, reference in self.references.items():
            contents |= reference.contents(f"{name}/")
        write_archive(Path(path), contents, overwrite=overwrite)

    def changed(self, **settings: object) -> "Project":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def find(self, role: Role = "source", *, at: Sequence[Path] = (), on_network: bool = False) -> SourceFinding:
        """Where the files are now, and whether they are as they were. `at` are places that the operator chose."""
        files = self.settings.files[role]
        paths = []
        for link in LinkedFiles.to(at).links if at else files.links:
            if found := link.find(self.folder, on_network=on_network or bool(at)):
                paths.append(found)
            elif link.is_on_network and not (on_network or at):
                return SourceFinding(
                    [], Obstacle.ON_NETWORK, f"The project's {role} is on the network, at {link.absolute}."
                )
            else:
                return SourceFinding([], Obstacle.MISSING, f"The project's {role} is missing. It was {link.absolute}.")
        if files.fingerprint and files.fingerprint != self._fingerprint(role, paths):
            words = f"{LinkedFiles.to(paths).name} is not the {role} as the project saved it, so numbers may differ."
            return SourceFinding(paths, Obstacle.CHANGED, words)
        return SourceFinding(paths)

    def paths(self, role: Role = "source", *, on_network: bool = False) -> list[Path]:
        """Of the source, the calibration or the model. Files that are missing or have changed are refused."""
        if role not in self.settings.files:
            return []
        found = self.find(role, on_network=on_network)
        if found.obstacle is Obstacle.ON_NETWORK:
            raise InputError(f"{found.words} Pass on_network=True to open it.")
        if found.obstacle:
            raise InputError(f"{found.words} Open the project in the window, locate it, and save.")
        return found.paths

    def frame(self, *, on_network: bool = False) -> Item:
        """The one that was on screen, with the project's calibration applied."""
        settings = self.settings
        if not (paths := self.paths(on_network=on_network)):
            raise InputError("The project's source is not a file. Take a frame with its camera.")
        with closing(Playlist.of_paths(find_inputs(paths, settings.importing), settings.importing)) as playlist:
            item = playlist.read(min(settings.frame, len(playlist) - 1)).item
        if not isinstance(item, RawFrame) or not item.layout.is_polarized or settings.calibration_name is None:
            return item
        chosen = self.paths("calibration", on_network=on_network)
        calibration = look_up(item, chosen[0] if chosen else "stored").calibration
        if calibration is None or calibration.name != settings.calibration_name:
            raise InputError(
                f"The project needs the calibration of {settings.calibration_name}. Choose it in the window, and save."
            )
        return calibration.apply(item)

    def experiment(self) -> Experiment:
        """As Measure builds it: plain regions, unless a reference applies. An unusable setting is refused."""
        settings = self.settings
        if (use := settings.references.get(settings.experiment)) is None or not use.applies:
            return Experiment()
        reference = self.references[settings.experiment]
        if settings.experiment == "rotation":
            setup = settings.rotation
            scale = (setup if settings.series_applies else setup.model_copy(update={"series": ()})).scale()
            return OpticalRotation(reference, scale, setup.expected_deg, reference_name=use.name)
        experiment, faults = settings.birefringence.build(reference, use.name)
        if faults:
            raise InputError(" ".join(faults))
        return experiment

    def _linked_from(self, folder: Path, role: Role) -> LinkedFiles:
        files = self.settings.files[role]
        links = files.links
        if files.fingerprint and folder != self.folder:
            # Files that were never opened keep their fingerprint, but the way to them now starts elsewhere.
            found = [(link, link.find(self.folder)) for link in links]
            links = tuple(link.to(path) if path else link for link, path in found)
        known = files.fingerprint or self._fingerprint(role, [Path(link.absolute) for link in links])
        return LinkedFiles(links=tuple(link.seen_from(folder) for link in links), fingerprint=known)

    def _fingerprint(self, role: Role, paths: list[Path]) -> str:
        try:
            return fingerprint(find_inputs(paths, self.settings.importing) if role == "source" else paths)
        except (OSError, InputError):
            return "unreadable"
