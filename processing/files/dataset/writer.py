"""Writing a dataset so that no accepted scene can be lost.

A scene is written and flushed in a hidden folder, and one rename accepts it. A retake first renames the old scene
aside, where it still counts until the new one has its name. Opening a writer completes or undoes what a crash left.
"""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.files.dataset.format import (
    LOCK,
    MAX_NOTE_CHARACTERS,
    REPLACED_PREFIX,
    SCENE_RECORD,
    STAGED_PREFIX,
    DamagedError,
    Manifest,
    SceneRecord,
    UnreadableError,
    write_record,
)
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.dataset.scene import CapturedScene, write_scene
from polarlab.processing.files.plan import MANIFEST_NAME, Plan, checked_tags
from polarlab.processing.storage.writing import (
    PARTIAL_PREFIX,
    cause_and_remedy,
    discard,
    make_folder,
    rename,
    sync_folder,
)

_NO_CONTENT = {LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}
_MAX_DIFFERENCES = 3


class DatasetBusyError(PolarlabError):
    """Another writer has the dataset."""


@dataclass(frozen=True)
class StagedScene:
    """On the disk, but not yet part of the dataset."""

    folder: Path
    record: SceneRecord


class DatasetWriter(Closing):
    """The one writer of a dataset, until it is closed. Any thread may call it.

    With a plan it begins a dataset in a new or empty folder, or with `resume` goes on with the one that is there.
    Without a plan it opens an existing dataset under that dataset's own plan.
    """

    def __init__(self, folder: Path | str, plan: Plan | None = None, *, resume: bool = False) -> None:
        self.folder = Path(folder)
        self._changing = threading.RLock()
        # The system releases this lock when its process dies.
        self._lock = FileLock(self.folder / LOCK, blocking=False, thread_local=False)
        with self._explaining_errors():
            # Checked before locking too, so that not even a lock file is left in someone else's folder.
            if is_dataset(self.folder):
                Dataset(self.folder)
            else:
                self._require_room(plan)
            make_folder(self.folder)
            try:
                self._lock.acquire()
            except Timeout:
                raise DatasetBusyError(
                    f"Another capture or program is writing to {self.folder}. Let it finish, or choose another folder."
                ) from None
            try:
                self._manifest = self._begin(plan, resume)
            except BaseException:
                self._lock.release()
                raise

    def close(self) -> None:
        """Drop the scenes that are only staged, and let others write."""
        with self._changing:
            if self._lock.is_locked:
                try:
                    with suppress(OSError):
                        self._tidy()
                finally:
                    self._lock.release()

    @property
    def plan(self) -> Plan:
        return self._manifest.plan

    @property
    def dataset(self) -> Dataset:
        """As it is now."""
        with self._changing:
            return Dataset(self.folder)

    def stage(self, name: str, scene: CapturedScene) -> StagedScene:
        """Write a scene's files. This is the slow part, and may run beside the next capture."""
        self._require_open()
        if name not in self.plan.stored_names:
            raise InputError(f"The plan has no scene {name!r}. Add it to the plan, and resume.")
        folder = self._scratch_folder()
        try:
            with self._explaining_errors():
                # Without parents: a folder on a drive that was pulled out must not be made anew.
                folder.mkdir()
                return StagedScene(folder, write_scene(folder, name, scene, self._manifest))
        except BaseException:
            discard(folder)
            raise

    def accept(self, staged: StagedScene, *, retake: bool = False) -> None:
        """Make a scene part of the dataset. Only a `retake` replaces one, and it inherits the tags and notes."""
        name = staged.record.name
        own, replaced = self.folder / name, self.folder / (REPLACED_PREFIX + name)
        with self._changing, self._explaining_errors():
            self._require_open()
            if not all((staged.folder / file).is_file() for file in (SCENE_RECORD, *staged.record.files)):
                raise InputError(f"This take of {name} was already accepted or discarded. Take the scene again.")
            self._settle(replaced)
            if own.exists():
                self._prepare_retake(staged, retake)
            try:
                if own.exists():
                    rename(own, replaced)
                    sync_folder(self.folder)
                rename(staged.folder, own)
                sync_folder(self.folder)
            finally:
                with suppress(OSError):
                    self._settle(replaced)
            if name not in self._manifest.accepted:
                manifest = self._manifest.model_copy(update={"accepted": (*self._manifest.accepted, name)})
                write_record(self.folder / MANIFEST_NAME, manifest)
                self._manifest = manifest

    def add(self, name: str, scene: CapturedScene, *, retake: bool = False) -> None:
        """Stage and accept."""
        staged = self.stage(name, scene)
        try:
            self.accept(staged, retake=retake)
        finally:
            discard(staged.folder)

    def annotate(self, name: str, *, tags: Iterable[str] | None = None, notes: str | None = None) -> SceneRecord:
        """Replace an accepted scene's tags, its notes, or both."""
        if notes is not None and len(notes) > MAX_NOTE_CHARACTERS:
            raise InputError(f"Notes hold at most {MAX_NOTE_CHARACTERS} characters. Shorten them.")
        with self._changing, self._explaining_errors():
            self._require_open()
            scene = self.dataset.scene(name)
            record = scene.record.model_copy(
                update={
                    "tags": scene.record.tags if tags is None else checked_tags(tags),
                    "notes": scene.record.notes if notes is None else notes,
                }
            )
            write_record(scene.folder / SCENE_RECORD, record)
            return record

    def _require_open(self) -> None:
        if not self._lock.is_locked:
            raise PolarlabError(f"{self.folder} was closed for writing. Open it again.")

    def _require_room(self, plan: Plan | None) -> Plan:
        if plan is None:
            raise InputError(f"{self.folder} is not a Polarlab dataset. Name the folder that holds {MANIFEST_NAME}.")
        names = (path.name for path in self.folder.iterdir()) if self.folder.is_dir() else ()
        if any(name not in _NO_CONTENT and not name.startswith(PARTIAL_PREFIX) for name in names):
            raise InputError(f"{self.folder} holds other files and is not a dataset. Choose a new or empty folder.")
        return plan

    def _begin(self, plan: Plan | None, resume: bool) -> Manifest:
        stored = None
        if is_dataset(self.folder):
            dataset = Dataset(self.folder)
            stored = dataset.manifest
            if plan is not None:
                self._require_same_plan(stored.plan, plan, resume)
            accepted = tuple(dict.fromkeys((*stored.accepted, *dataset.stored_names)))
            manifest = stored.model_copy(update={"plan": plan or stored.plan, "accepted": accepted})
            for name in set(manifest.plan.stored_names) - set(accepted):
                if (self.folder / name).exists():
                    raise self._in_the_way(name)
        else:
            plan = self._require_room(plan)
            manifest = Manifest(version=plan.version, id=secrets.token_hex(8), created_s=time.time(), plan=plan)
            sync_folder(self.folder.absolute().parent)
        # Tidying comes first, since it frees space on a full disk.
        self._tidy()
        for name in manifest.accepted:
            for path in (self.folder / name).glob(f"{PARTIAL_PREFIX}*"):
                discard(path)
        if manifest != stored:
            write_record(self.folder / MANIFEST_NAME, manifest)
        return manifest

    def _require_same_plan(self, stored: Plan, plan: Plan, resume: bool) -> None:
        if not resume:
            raise InputError(f"{self.folder} already holds a dataset. Resume it (--resume), or choose another folder.")
        if differences := stored.differences(plan):
            raise InputError(
                f"This is not the plan that began {self.folder}: {'; '.join(differences[:_MAX_DIFFERENCES])}. "
                "Resume with the dataset's own plan, or choose another folder."
            )

    def _prepare_retake(self, staged: StagedScene, retake: bool) -> None:
        name, dataset = staged.record.name, self.dataset
        if name not in dataset.stored_names:
            raise self._in_the_way(name)
        if not retake:
            raise InputError(f"The scene {name} is already accepted. Ask for a retake to replace it.")
        try:
            old = dataset.scene(name).record
        except UnreadableError:
            raise  # Going on would drop notes that are still there.
        except DamagedError:
            return  # A retake is how a damaged scene is repaired.
        inherited = {"tags": old.tags, "notes": old.notes}
        write_record(staged.folder / SCENE_RECORD, staged.record.model_copy(update=inherited))

    def _in_the_way(self, name: str) -> InputError:
        return InputError(f"{self.folder / name} is not a scene of this dataset, but has the name of one. Move it.")

    def _tidy(self) -> None:
        for path in list(self.folder.iterdir()):
            if path.name.startswith(REPLACED_PREFIX):
                self._settle(path)
            elif path.name.startswith((STAGED_PREFIX, PARTIAL_PREFIX)):
                discard(path)

    def _settle(self, replaced: Path) -> None:
        """End a swap: put the old scene back if the new one did not arrive, and otherwise delete it."""
        if not replaced.exists():
            return
        own = self.folder / replaced.name.removeprefix(REPLACED_PREFIX)
        # Renamed before it is deleted, so that half a scene never bears a name that counts.
        target = self._scratch_folder() if own.exists() else own
        rename(replaced, target)
        sync_folder(self.folder)
        if target != own:
            discard(target)

    def _scratch_folder(self) -> Path:
        return self.folder / f"{STAGED_PREFIX}{secrets.token_hex(6)}"

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PolarlabError(f"Cannot write to {self.folder}: {cause_and_remedy(error)}") from error
