"""Working the Measure workspace."""

import numpy as np
from PySide6.QtCore import QPointF

from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace


def enter(operator):
    measure = operator.window.workspace(MeasureWorkspace)
    titles = [operator.window.tab_bar.tabText(index) for index in range(operator.window.tab_bar.count())]
    operator.window.tab_bar.setCurrentIndex(titles.index("Measure"))
    return measure


def look_at(operator, measure, source):
    before = measure.answer
    operator.choose(measure.source_box, source)
    operator.wait(lambda: operator.state.frame and operator.state.source and operator.state.source.name == source)
    first_s = operator.state.frame.time_s
    operator.wait(lambda: measure.answer not in (None, before) and measure.answer.time_s > first_s)


def on_screen(measure, x, y):
    canvas = measure.viewer.canvas
    [tile] = canvas.tile_rects.values()
    return QPointF(tile.topLeft()) + canvas.viewport.point_in_tile(x, y)


def draw(operator, measure, *corners):
    operator.wait(lambda: measure.viewer.canvas.tiles)
    start, end = (on_screen(measure, *each).toPoint() for each in (corners[:2], corners[2:]))
    operator.drag(measure.viewer.canvas, start, end)
    operator.wait(lambda: measure.is_filled)


def view(operator, measure, title):
    box = measure.viewer.view_bar.product_box
    operator.wait(lambda: box.findText(title) >= 0)
    operator.choose(box, title)
    operator.wait(lambda: measure.viewer.is_filled and measure.is_filled)


def pick_from(menu, text):
    """The first entry of a saving menu that begins with this text."""
    menu.aboutToShow.emit()
    next(each for each in menu.actions() if each.text().startswith(text)).trigger()


def saved_numbers(operator, viewer, path):
    """The values, unit and description of the one map in view."""
    pick_from(viewer.saving_menu, f"Save {next(iter(viewer.canvas.tiles)).title} as numbers")
    operator.pick_file(path)
    operator.wait(path.exists)
    with np.load(path) as file:
        return file["values"].squeeze(), str(file["unit"]), file["description"].item().decode()


def show_all_colours(operator, measure):
    operator.choose(measure.instrument.readout.colour_box, "All colours")


def shown(measure, heading, line=0):
    table = measure.table
    headings = [table.horizontalHeaderItem(column).text() for column in range(table.columnCount())]
    return float(table.item(line, headings.index(heading)).text().split()[0])


def malus_mosaic(dolp, aop_deg, seed):
    """12-bit counts of a mono Sony sensor, with shot noise, by Malus's law alone."""
    analysers_deg = np.tile([[90, 45], [135, 0]], np.floor_divide(dolp.shape, 2))
    counts = 1600 * (1 + dolp * np.cos(2 * np.radians(analysers_deg - aop_deg)))
    return (np.random.default_rng(seed).poisson(2 * counts) // 2).astype(np.uint16)
