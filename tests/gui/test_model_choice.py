from dataclasses import replace

import numpy as np
import pytest

from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.model import Model, load_model
from support.window import write_mosaic


def save_model(path, sensors=(1, 3)):
    """The shipped model with channels that know less of one another, so that its numbers differ."""
    priors = {}
    for colours in sensors:
        shipped = load_model().priors[colours]
        covariance = shipped.covariance * (0.5 + 0.5 * np.eye(4 * colours, dtype=np.float32))
        priors[colours] = replace(shipped, covariance=covariance)
    Model("mine", priors).save(path)
    return path


def choose_model(operator, path):
    operator.choose(operator.live.model_box, "From a file…")
    operator.pick_file(path)


@pytest.fixture
def still(idle, tmp_path):
    cell = np.random.default_rng(0).integers(40, 200, (16, 16))
    idle.open_as(write_mosaic(tmp_path / "noise.png", cell, size=(8, 8)), "imx250myr")
    idle.choose(idle.live.method_box, "ADMM")
    idle.wait(lambda: idle.state.settled and idle.state.probe.method == "admm")
    idle.open_loupe()
    return idle


def test_views_loupe_probe_and_snapshot_use_the_chosen_model(still, tmp_path):
    before, path = still.state, save_model(tmp_path / "mine.npz")
    choose_model(still, path)
    still.wait(lambda: still.state.settled and still.state.probe_model and still.state.probe.method == "admm")
    state, expected = still.state, demosaic(still.state.frame, method="admm", model=path)
    assert {tile.model.path for tile in (*state.tiles, state.loupe)} == {path}
    assert not np.array_equal(state.tiles[0].pixels, before.tiles[0].pixels)
    assert not np.array_equal(state.loupe.pixels, before.loupe.pixels)
    probed = np.array([reading.channels for reading in state.probe.colours]).T
    assert probed == pytest.approx(expected.channels[state.probe.y, state.probe.x], abs=1e-6)
    still.live.show_readings()
    assert "ADMM (own)" in still.live.panels.probe.place_label.text()
    assert "ADMM (own)" in still.live.panels.loupe.caption.text()

    still.take_snapshot_with_products()
    still.wait(lambda: "with the model mine" in still.window.statusBar().currentMessage())
    with np.load(next(default_output_folder().glob("*.npz"))) as saved:
        assert saved["channels"] == pytest.approx(expected.channels, abs=1e-6)

    still.choose(still.live.model_box, "Shipped")
    still.wait(lambda: still.state.settled and not still.state.probe_model and still.state.probe.method == "admm")
    assert np.array_equal(still.state.tiles[0].pixels, before.tiles[0].pixels)


def test_a_file_that_is_no_model_is_refused(idle, tmp_path):
    (tmp_path / "products.npz").write_bytes(b"nothing")
    choose_model(idle, tmp_path / "products.npz")
    idle.wait(idle.window.banner.isVisible)
    assert "no model at all" in idle.window.banner.message.text()
    assert idle.live.model_box.currentText() == "Shipped"


def test_a_model_for_another_sensor_is_an_error_and_is_not_replaced(still, tmp_path):
    choose_model(still, save_model(tmp_path / "grey.npz", sensors=(1,)))
    still.wait(lambda: still.state.settled and still.state.model_fault and still.window.banner.isVisible())
    assert "grey.npz: This model has learned nothing about colour sensors" in still.window.banner.message.text()
    assert {tile.method for tile in still.state.tiles} == {"quick"}
    assert still.state.loupe is None
    assert (still.state.probe.method, still.state.probe_model) == ("quick", None)


def test_a_remembered_model_that_has_gone_is_an_error_and_is_not_replaced(launch, tmp_path):
    first, path = launch(source=False), save_model(tmp_path / "mine.npz")
    choose_model(first, path)
    first.wait(lambda: first.live.model_box.chosen)
    first.window.shut_down()
    path.unlink()
    second = launch()
    second.wait(lambda: second.window.banner.isVisible() and second.state.tiles)
    assert f"Cannot read the model {path}" in second.window.banner.message.text()
    assert second.live.model_box.currentText() == "mine"
    assert {tile.method for tile in second.state.tiles} == {"quick"}
    assert second.state.loupe is None
