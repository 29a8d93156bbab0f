"""What the search found, what it did not, and the places that the operator has added to it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QInputDialog, QLabel, QVBoxLayout, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain, paragraph, plain_label, push_button
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.workflows.devices.settings import remember_port, remember_producer
from polarlab.app.workflows.devices.state import DevicesState
from polarlab.app.workflows.live.state import LiveState, Phase

_SIMULATED_CAMERAS = {
    "sim-rotator": "sim-rig",
    "sim-wheel": "sim-rig",
    "sim-light-plate": "sim-plates",
    "sim-camera-plate": "sim-plates",
}
"""The camera that looks through each simulated motor."""


def _named_row(name: QLabel, *rest: QWidget) -> QHBoxLayout:
    layout = row(name, *rest)
    layout.setStretch(0, 1)
    return layout


class _Listing(QWidget):
    """Rows that are built again when what they show has changed."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None
        self._rows = QWidget()
        self.column = fill_column(self, self._rows)

    def rebuilt_rows(self, shown: object) -> QVBoxLayout | None:
        """None if this is on screen already."""
        if shown == self._shown:
            return None
        self._shown, old, self._rows = shown, self._rows, QWidget()
        self.column.replaceWidget(old, self._rows)
        old.hide()
        old.deleteLater()
        return fill_column(self._rows, spacing_px=3)


class CamerasSection(_Listing):
    connect_requested = Signal(str)
    disconnect_requested = Signal()

    def show_state(self, state: DevicesState, live: LiveState) -> None:
        """Polarlab's own simulated cameras are in the source picker; here one appears while it is open or needed."""
        source = live.source if live.phase not in (Phase.IDLE, Phase.STILL) else None
        cameras = [device for device in state.found.devices if device.kind == "camera"]
        open_id = source.id if source else None
        wanted = (open_id, *(_SIMULATED_CAMERAS.get(motor.info.id) for motor in state.motors.values() if motor.info))
        listed = [camera for camera in cameras if not camera.simulated or camera.id in wanted or camera.serial_number]
        if (rows := self.rebuilt_rows((listed, open_id, state.searching))) is None:
            return
        for camera in listed:
            name = paragraph(text=camera.name)
            explain(name, " · ".join(filter(None, (camera.id, camera.connection))))
            if camera.id == open_id:
                button = push_button(
                    "Disconnect", "Free this camera for other programs", self.disconnect_requested.emit
                )
            else:
                button = push_button("Connect", "Show this camera", partial(self.connect_requested.emit, camera.id))
            tags = [plain_label("SIMULATED", "tag")] if camera.simulated else []
            for tag in tags:
                tag.setFixedHeight(16)
            rows.addLayout(_named_row(name, *tags, button))
        if all(camera.simulated for camera in cameras):
            advice = "" if listed else " Simulated ones are among the Live workspace's sources."
            words = "Searching…" if state.searching else f"No real camera was found.{advice}"
            rows.addWidget(paragraph("muted", words))


class MissingSection(_Listing):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self.producer_button = push_button("Add a producer…", "Load a camera vendor's .cti file", self._ask_producer)
        self.port_button = push_button("Add a port…", "Look for a motor on a port that you name", self._ask_port)
        self.column.addLayout(row(self.producer_button, self.port_button))

    def show_state(self, state: DevicesState) -> None:
        settings = state.settings
        if (rows := self.rebuilt_rows((state.found.problems, settings.producers, settings.ports))) is None:
            return
        for problem in state.found.problems:
            rows.addWidget(paragraph("warning", problem.cause))
            rows.addWidget(paragraph("muted", problem.remedy))
            rows.addSpacing(4)
        added = [(path.name, str(path), partial(remember_producer, path, keep=False)) for path in settings.producers]
        added += [(port, port, partial(remember_port, port, keep=False)) for port in settings.ports]
        for name, whole_name, forget in added:
            button = push_button("Remove", f"Leave {whole_name} out of searches", partial(self._change, forget))
            rows.addLayout(_named_row(paragraph(text=name), button))

    def _ask_producer(self) -> None:
        def add(path: Path) -> None:
            self._change(partial(remember_producer, path))

        ask_for_file(self, "Add a GenTL producer", Path.home(), add, "GenTL producers (*.cti *.CTI)")

    def _ask_port(self) -> None:
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Add a serial port")
        dialog.setOkButtonText("Add")
        dialog.setLabelText(
            "The motor's port, such as COM5 or /dev/ttyUSB0.\nPolarlab will write to it to ask what it is."
        )
        dialog.textValueSelected.connect(self._add_port)
        dialog.open()

    def _add_port(self, port: str) -> None:
        if port.strip():
            self._change(partial(remember_port, port))

    def _change(self, change: Callable[[], object]) -> None:
        self._services.jobs.start("", lambda _: change(), lambda _: self._services.devices.search())
