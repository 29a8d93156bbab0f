import json
from dataclasses import replace

import gdstk
import numpy as np
import pytest
from scipy.interpolate import griddata

from polarlab.app.workflows.meta.export import check_design, write_export
from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.fabrication.drawing import write_gds
from polarlab.processing.metaoptics.library import load_library

# Waves go as exp(i(kz − ωt)) and come towards the viewer, who sees (1, −i) turn clockwise.
FIELDS = {(1, 1, 0, 0): (1, 0), (1, -1, 0, 0): (0, 1), (1, 0, 1, 0): (1, 1), (1, 0, 0, 1): (1, -1j)}


@pytest.fixture(scope="module", params=["ordinary-light", "ordinary-light-rgb"])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grating")
    checked = check_design(FabricationSettings(request.param, rescore="table", scenes=1))
    # The colour design's point spreads are slow to plot.
    if request.param == "ordinary-light":
        write_export(replace(checked, settings=replace(checked.settings, folder=folder)))
    else:
        with (folder / "mask.gds").open("wb") as file:
            write_gds(file, "mask", checked.layouts["mask"])
    return load_design(request.param), folder, checked, json.loads(json.dumps(checked.report))


def test_a_grating_keeps_the_rules_and_survives_once_calibrated(exported):
    _, folder, result, report = exported
    assert result.survival.outcome == report["tolerance"]["outcome"] == "survives-calibrated"
    assert "only once calibrated" in result.summary.splitlines()[0]
    assert report["parts"]["mask"]["gap"]["nm"] >= 45
    assert (folder / "mask.gds").stat().st_size < 100_000


def test_the_drawn_pillars_send_each_polarization_where_the_simulation_does(exported):
    design, folder, _, report = exported
    (top,) = gdstk.read_gds(folder / "mask.gds").top_level()
    (array,) = top.references
    periods_um = np.array([array.repetition.spacing[0], array.repetition.spacing[1]])
    counts = np.array([array.repetition.columns, array.repetition.rows])
    assert np.ravel(top.polygons[0].bounding_box()) == pytest.approx(np.outer([-0.5, 0.5], counts * periods_um).ravel())
    assert (counts * periods_um)[::-1] == pytest.approx(design.grating.pupil_um)

    corners = np.array([each.points @ [1, 1j] for each in array.cell.get_polygons()])
    assert len(corners) * counts.prod() == report["parts"]["mask"]["pillars"]
    centres, side_a, side_b = corners.mean(1), corners[:, 0] - corners[:, 1], corners[:, 1] - corners[:, 2]
    along = np.stack([side_a.real, side_a.imag]) / abs(side_a)
    across, sides_um = np.stack([-along[1], along[0]]), abs(np.stack([side_a, side_b], 1))
    library, system, sensor = load_library(), design.system(), report["grating"]["sensor"]
    focal_um, pitch_um = report["refractive_focal_um"], report["pitch_um"]
    for colour, wavelength_um in enumerate(report["wavelengths_um"]):
        table = library.table.transmission[library.materials.band(wavelength_um)]
        t_a, t_b = (griddata(library.table.sides_um, table, each, "nearest") for each in (sides_um, sides_um[:, ::-1]))
        images = [each for each in report["grating"]["images"] if each["wavelength_um"] == wavelength_um]
        for stokes, field in FIELDS.items():
            # A lit square of 8 pixels, about the axis.
            scene = np.zeros((1, len(report["wavelengths_um"]), 4, 8, 8))
            scene[0, colour] = np.reshape(stokes, (4, 1, 1))
            frame = np.rot90(system.image(scene, "incoherent")[0], 2)
            leaving = (t_a * (field @ along) * along + t_b * (field @ across) * across) / np.linalg.norm(field)
            for image in images:
                frequencies = np.array([image["order"]["x"], image["order"]["y"]]) / periods_um
                x_um, y_um = wavelength_um * focal_um * frequencies
                assert (image["x_um"], image["y_um"]) == pytest.approx((x_um, y_um), abs=0.01)
                wave = np.exp(-2j * np.pi * (frequencies[0] * centres.real + frequencies[1] * centres.imag))
                power = np.sum(abs((leaving * wave).mean(1)) ** 2)
                assert np.dot(image["analyser"], stokes) == pytest.approx(power, abs=0.005)

                row = (sensor["rows"] - 1) / 2 - (y_um - sensor["y_um"]) / pitch_um
                column = (sensor["columns"] - 1) / 2 + (x_um - sensor["x_um"]) / pitch_um
                near = np.s_[round(row) - 40 : round(row) + 41, round(column) - 40 : round(column) + 41]
                assert frame[near].sum() / 64 == pytest.approx(power, abs=0.005)
                if power > 0.02:
                    middle = [np.average(each, weights=frame[near]) for each in np.mgrid[near]]
                    assert middle == pytest.approx([row, column], abs=0.1)
