"""Opens the export dialog on what a workspace shows."""

from dataclasses import replace
from datetime import UTC, datetime

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.export.dialog import ExportDialog, Subject
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.browse import Entry, Listing
from polarlab.app.workflows.export_selection import Selection
from polarlab.app.workflows.live import ImageFrame, LiveState, Playlist
from polarlab.processing.files.import_preset import ImportPreset


def export_live(state: LiveState, playlist: Playlist | None, services: Services, parent: QWidget) -> None:
    """The frame is the one on screen now, however long the dialog stays open."""
    if (frame := state.frame) is None:
        return
    item = frame.image if isinstance(frame, ImageFrame) else frame
    has_mosaic = not isinstance(frame, ImageFrame) or frame.image.frame is not None
    if shown := state.shown:
        whole = Selection((shown.path,), shown.preset or ImportPreset())
        one = replace(whole, positions=range(shown.index, shown.index + 1), item=item)
        subject = Subject(shown.name, one, whole, shown.count, has_mosaic=has_mosaic)
        if playlist and shown.path in playlist.paths:
            subject = replace(subject, whole=replace(whole, paths=playlist.paths), count=len(playlist))
    else:
        name = f"frame-{datetime.now(UTC).astimezone():%Y%m%d-%H%M%S-%f}"[:-3]
        held = Selection(item=item, name=name)
        subject = Subject(name, held, held, has_mosaic=has_mosaic)
    ExportDialog(subject, services, parent).open()


def export_scenes(listing: Listing, entry: Entry, services: Services, parent: QWidget) -> None:
    names = tuple(each.name for each in listing.entries)
    whole, place = (
        Selection((listing.path,), ImportPreset(bits=listing.bits), scene_names=names),
        names.index(entry.name),
    )
    one = replace(whole, positions=range(place, place + 1))
    subject = Subject(listing.name, one, whole, len(names), "scene", has_mosaic=not listing.has_truth)
    ExportDialog(subject, services, parent).open()
