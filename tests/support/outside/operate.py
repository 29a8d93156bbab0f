"""Uses the package's camera, method and format in the real window, and prints what its banner said."""

import sys
import time
from types import SimpleNamespace

from polarlab.app.gui.main import run_events, start_application
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from support.window import Operator


def wait_until(condition, timeout):
    deadline_s = time.monotonic() + timeout / 1000
    while not condition():
        assert time.monotonic() < deadline_s
        run_events(0.02)


def operate(window, folder):
    operator = Operator(SimpleNamespace(waitUntil=wait_until), window)
    operator.open_devices()
    operator.choose(operator.live.sources, "Pinhole 1")
    operator.choose(operator.live.method_box, "Whole cells")
    operator.wait_until_filled()
    operator.wait(lambda: {tile.method for tile in operator.canvas.tiles.values()} == {"cells"})
    assert operator.state.camera.info.id == "pinhole-1"
    assert window.load_faults.isVisible()
    print(window.load_faults.message.text())
    window.grab().save("window.png")

    operator.press("Ctrl+E")
    dialog = operator.dialog(ExportDialog)
    assert dialog.form.method_box.currentText() == "Whole cells"
    operator.click(dialog.form.format_boxes["text"])
    dialog.form.destination.box.setText(folder)
    operator.wait(lambda: "to write" in dialog.size_label.text())
    dialog.grab().save("dialog.png")
    operator.click(dialog.accept_button)
    operator.wait(lambda: not any(job.must_finish for job in window.services.jobs.running))
    assert not window.banner.isVisible(), window.banner.message.text()


if __name__ == "__main__":
    start_application()
    window = MainWindow()
    window.resize(1366, 700)
    window.show()
    try:
        operate(window, sys.argv[1])
    finally:
        window.shut_down()
