"""Working the Measure workspace."""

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


def show_all_colours(operator, measure):
    operator.choose(measure.instrument.readout.colour_box, "All colours")


def shown(measure, heading, line=0):
    table = measure.table
    headings = [table.horizontalHeaderItem(column).text() for column in range(table.columnCount())]
    return float(table.item(line, headings.index(heading)).text().split()[0])
