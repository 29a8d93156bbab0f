import pytest

from support.measure import draw, enter, look_at, saved_numbers, shown, view
from support.window import legends_in


def type_in(edit, text):
    edit.setText(text)
    edit.editingFinished.emit()


def test_stress_and_band_calibration_in_the_window(idle, tmp_path):
    measure = enter(idle)
    controls = measure.birefringence
    measure.experiments.setCurrentWidget(controls)
    look_at(idle, measure, "Simulated empty circular light")
    idle.click(controls.take_button)
    look_at(idle, measure, "Simulated stressed part")
    if controls.adopt_button.isVisible():
        idle.click(controls.adopt_button)
    draw(idle, measure, 295, 130, 345, 190)
    type_in(controls.thickness_edit, "6")
    assert "Type all three" in controls.fault_label.text()
    type_in(controls.wavelengths_edit, "610 535 465")
    type_in(controls.coefficient_edit, "78")
    view(idle, measure, "Stress")
    idle.wait(lambda: "Stress" in legends_in(measure.viewer.legends))
    assert not controls.fault_label.isVisible()
    assert legends_in(measure.viewer.legends)["Stress"].unit == " MPa"
    assert shown(measure, "Retardance (nm)") == pytest.approx(66.9, abs=1.5)
    assert shown(measure, "Stress (MPa)") == pytest.approx(66.9 / 6 / 78, abs=0.004)
    single = saved_numbers(idle, measure.viewer, tmp_path / "single.npz")[0]
    idle.type_into(measure.regions.average_box, "4")
    idle.wait(lambda: any("Mean of 4 frames" in tile.note for tile in measure.viewer.canvas.tiles.values()))
    mean, _, description = saved_numbers(idle, measure.viewer, tmp_path / "mean.npz")
    assert "Mean of 4 frames" in description
    assert mean[130:190, 295:345].std() < 0.9 * single[130:190, 295:345].std()
    idle.window.resize(1366, 768)
    idle.wait(lambda: measure.table.width() < 1100)
    assert measure.table.horizontalHeaderItem(2).text() == "Marks"
    assert measure.table.columnViewportPosition(3) < measure.table.viewport().width()

    measure.overlay.select(0)
    controls.plate_edit.setText("66.9")
    idle.wait(controls.add_button.isEnabled)
    idle.click(controls.add_button)
    idle.wait(lambda: "fast axis at 30°" in controls.bands_label.text())
    assert "The bands' calibration is not saved." in controls.losses()
    idle.click(controls.save_bands_button)
    idle.pick_file(tmp_path / "bands.npz")
    idle.wait(lambda: "Saved as bands.npz" in controls.bands_label.text())
    idle.click(controls.reset_button)
    assert controls.wavelengths_edit.isEnabled()
    idle.click(controls.load_bands_button)
    idle.pick_file(tmp_path / "bands.npz")
    idle.wait(lambda: measure.is_filled and measure.answer.result.experiment.inputs()["bands"] == "bands.npz")
    assert shown(measure, "Retardance (nm)") == pytest.approx(66.9, abs=1.5)
