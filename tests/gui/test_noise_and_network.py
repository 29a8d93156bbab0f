import json
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QInputDialog

from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.app.gui.workspaces.export.form import ExportForm
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing import NoiseLevel, RawFrame, demosaic
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from support.models import save_without_network

PIXELS = np.random.default_rng(0).normal(80, 5, (48, 48)).astype(np.uint8)
FRAME = replace(RawFrame.from_array(PIXELS, "imx250mzr"), gain_db=24)


@pytest.fixture
def still(idle, tmp_path):
    write_raw_tiff(tmp_path / "noisy.tif", FRAME)
    idle.drop(tmp_path / "noisy.tif")
    idle.wait_until_filled()
    idle.open_loupe()
    return idle


def wait_for_probe(operator, method, noise):
    def has_arrived():
        probe = operator.state.probe
        return operator.state.settled and probe.total.channels == pytest.approx(expected[probe.y, probe.x, :, 0])

    expected = demosaic(FRAME, method=method, noise=noise).channels
    operator.wait(has_arrived)
    operator.live.show_readings()
    assert ("denoised" in operator.live.panels.probe.raw_label.text()) == (noise is not None)


def state_noise(operator, box, text):
    operator.choose(box, "Other…")
    dialog = operator.dialog(QInputDialog)
    dialog.setTextValue(text)
    dialog.accept()


def test_views_loupe_probe_and_snapshot_follow_the_noise(still, launch):
    wait_for_probe(still, "neural", "auto")
    before = still.state
    still.choose(still.live.noise_box, "None")
    wait_for_probe(still, "neural", None)
    assert not np.array_equal(still.state.loupe.pixels, before.loupe.pixels)
    state_noise(still, still.live.noise_box, "24")
    assert "such as 24dB" in still.window.banner.message.text()
    assert still.live.noise_box.currentText() == "None"
    state_noise(still, still.live.noise_box, "0.02, 0.001")
    wait_for_probe(still, "neural", NoiseLevel(0.02, 0.001))
    still.take_snapshot_with_products()
    still.wait(lambda: "Saved" in still.window.statusBar().currentMessage())
    saved = read_provenance(next(default_output_folder().glob("*.npz")))
    assert (saved.method, saved.settings["noise"]) == ("neural", {"shot": 0.02, "dark": 0.001})
    still.window.shut_down()
    assert launch(source=False).live.noise_box.currentText() == "Auto"


def test_the_loupe_runs_the_network_and_shows_nothing_else_for_a_model_without_one(still, tmp_path):
    still.choose(still.live.method_box, "Neural")
    wait_for_probe(still, "neural", "auto")
    assert {tile.method for tile in (*still.state.tiles, still.state.loupe)} == {"neural"}
    still.drop(save_without_network(tmp_path / "old.npz"))
    still.wait(lambda: still.window.banner.isVisible() and still.state.settled)
    assert "old.npz holds no network" in still.window.banner.message.text()
    assert still.state.loupe is None
    still.choose(still.live.method_box, "ADMM")
    still.wait(lambda: still.state.loupe and still.state.loupe.model)


def test_the_export_form_hands_on_its_noise_only_to_methods_that_use_it(still):
    still.press("Ctrl+E")
    form = still.dialog(ExportDialog).form
    still.choose(form.noise_box, "None")
    settings = form.settings()()
    assert (settings.method, settings.noise) == ("neural", None)
    still.choose(form.noise_box, "24 dB")
    still.choose(form.method_box, "Wiener")
    assert (form.noise_box.isEnabled(), form.settings()().noise) == (False, "auto")


@pytest.mark.parametrize(
    ("stored", "shown"),
    [({"method": "admm"}, "The best"), ({"method": "wiener"}, "Wiener"), ({"method": "admm", "noise": "auto"}, "ADMM")],
)
def test_only_the_first_release_s_default_gives_way_to_the_best(launch, polarlab_home, stored, shown):
    (polarlab_home / "settings").mkdir(exist_ok=True)
    (polarlab_home / "settings" / "window.json").write_text(json.dumps({"version": 1, "export": stored}))
    assert ExportForm(launch(source=False).window.services).method_box.currentText() == shown
