"""Opens the export dialog on what a workspace shows."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.workspaces.export.choices import Screen
from polarlab.app.gui.workspaces.export.dialog import ExportDialog, ExportSubject
from polarlab.app.workflows.batch.selection import Selection
from polarlab.app.workflows.datasets.browse import Listing
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.live.view import View
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import grid_of, view_of, view_titles
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.finding import SceneSource
from polarlab.processing.images.image import PolarImage
from polarlab.processing.noise import noise_text
from polarlab.processing.products import ProductChoice


def export_live(
    state: LiveState,
    view: View,
    playlist: Playlist | None,
    services: Services,
    parent: QWidget,
    pixel_size_um: float | None = None,
) -> None:
    """The frame is the one on screen now, however long the dialog stays open."""
    if (item := state.frame) is None:
        return
    has_mosaic = not isinstance(item, PolarImage) or item.frame is not None
    if shown := state.shown:
        whole = Selection((shown.path,), shown.preset or ImportPreset())
        one = replace(whole, positions=range(shown.index, shown.index + 1), item=item, name=shown.name)
        subject = ExportSubject(shown.name, one, whole, shown.count, has_mosaic=has_mosaic)
        if playlist and shown.path in playlist.paths:
            subject = replace(subject, whole=replace(whole, paths=playlist.paths), count=len(playlist))
    else:
        name = f"frame-{datetime.now(UTC).astimezone():%Y%m%d-%H%M%S-%f}"[:-3]
        held = Selection(item=item, name=name)
        subject = ExportSubject(name, held, held, has_mosaic=has_mosaic)
    ExportDialog(
        replace(subject, screen=replace(_screen_of(state, view), pixel_size_um=pixel_size_um)), services, parent
    ).open()


def _screen_of(state: LiveState, view: View) -> Screen:
    """Quick is no method to export by, and a reopened image keeps its own."""
    products = list(dict.fromkeys(tile.product for tile in view.tiles if tile.product.record.is_listed))
    colour = products[-1].colour if products else None
    name = _view_name(products, colour, state.layout) if products and state.layout else None
    screen = Screen(name, colour, None, "auto", display=view.display, experiment=view.experiment)
    if state.raw is None:
        return replace(screen, has_s3=bool(state.layout and state.layout.has_s3))
    return replace(
        screen,
        method=view.method if view.method in METHODS else None,
        noise=noise_text(view.noise),
        steady=state.raw.unsteadied() is not state.raw,
    )


def _view_name(products: list[ProductChoice], colour: int | None, layout: Layout) -> str:
    """One of the list's names if that shows just these products, in whatever order the tiles lie."""
    products = [each for each in products if each.exists_for(layout)] or [ProductChoice("s0")]
    for name in sorted(view_titles(has_s3=layout.has_s3), key=lambda name: name != products[0].name):
        with suppress(InputError):
            if {choice for row in grid_of(name, colour, layout) for choice in row} == set(products):
                return name
    # The colour has a list of its own.
    return view_of(replace(each, colour=None) if each.colour == colour else each for each in products)


def export_scenes(listing: Listing, entry: SceneSource, services: Services, parent: QWidget) -> None:
    names = tuple(each.name for each in listing.entries)
    whole, place = Selection((listing.path,), listing.preset, scene_names=names), names.index(entry.name)
    one = replace(whole, positions=range(place, place + 1))
    subject = ExportSubject(listing.name, one, whole, len(names), "scene", has_mosaic=not listing.has_truth)
    ExportDialog(subject, services, parent).open()
