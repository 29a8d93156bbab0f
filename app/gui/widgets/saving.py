"""Choosing files to open, and where results go."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from polarlab.app.gui.widgets.controls import explain, file_dialog, push_button
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.workflows.runtime.places import default_output_folder


def unused_path(folder: Path, stem: str, suffix: str = "", *, beside: str = "") -> Path:
    """`beside` ends the name of a second file that must be free too."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    free = next(
        each for each in stems if not any((folder / (each + end)).exists() for end in (suffix, beside or suffix))
    )
    return folder / (free + suffix)


def ask_for_file(parent: QWidget, title: str, folder: Path, on_chosen: Callable[[Path], object], *filters: str) -> None:
    """`filters` are such as "Plans (*.toml)"."""
    dialog = file_dialog(parent, title, folder, QFileDialog.FileMode.ExistingFile)
    if filters:
        dialog.setNameFilters(filters)
    _open(dialog, on_chosen)


def ask_for_folder(parent: QWidget, title: str, folder: Path, on_chosen: Callable[[Path], object]) -> None:
    _open(file_dialog(parent, title, folder, QFileDialog.FileMode.Directory), on_chosen)


def ask_where_to_save(parent: QWidget, title: str, suggestion: Path, on_chosen: Callable[[Path], object]) -> None:
    """The dialog asks before it lets a file be replaced."""
    kinds = {f"{suggestion.suffix[1:].upper()} files": suggestion.suffix}
    ask_how_to_save(parent, title, suggestion, kinds, lambda path, _: on_chosen(path))


def ask_how_to_save(
    parent: QWidget, title: str, suggestion: Path, kinds: Mapping[str, str], on_chosen: Callable[[Path, str], object]
) -> None:
    """`kinds` gives each kind of file's suffix by its title. `on_chosen` is also told the title that was chosen."""
    if suggestion.parent == default_output_folder():
        with suppress(OSError):
            suggestion.parent.mkdir(parents=True, exist_ok=True)
    titles = {f"{kind} (*{suffix})": kind for kind, suffix in kinds.items()}
    dialog = file_dialog(parent, title, suggestion.parent, QFileDialog.FileMode.AnyFile)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.setNameFilters(list(titles))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(kinds[titles[chosen]]))
    dialog.selectFile(suggestion.name)
    _open(dialog, lambda path: on_chosen(path, titles.get(dialog.selectedNameFilter(), next(iter(kinds)))))


def _open(dialog: QFileDialog, on_chosen: Callable[[Path], object]) -> None:
    dialog.fileSelected.connect(lambda name: on_chosen(Path(name)))
    dialog.open()


class Destination(QWidget):
    """The folder that results go in, each under a new name."""

    def __init__(self) -> None:
        super().__init__()
        self.box = QLineEdit(placeholderText=str(default_output_folder()))
        explain(self.box, "The folder to save in. Each result gets a new name there, so nothing is replaced.")
        layout = row(self.box, push_button("…", "Choose a folder", self._browse))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

    @property
    def folder(self) -> Path:
        return default_output_folder() / Path(self.box.text().strip().strip('"')).expanduser()

    def _browse(self) -> None:
        ask_for_folder(self, "Save in", self.folder, lambda path: self.box.setText(str(path)))
