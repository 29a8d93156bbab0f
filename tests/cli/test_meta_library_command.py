import json

import numpy as np
import pytest
from PIL import Image

from polarlab.app.cli.main import main
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.rcwa import Materials, solve_atoms

MATERIALS = ["--period", "0.4", "--height", "0.6", "--pillar-index", "2.0", "--substrate-index", "1.5"]


def test_a_library_is_solved_for_a_users_materials(tmp_path):
    output = tmp_path / "атомы.npz"
    small = ["--wavelength", "0.7", "--steps", "3", "--design-steps", "9", "--orders", "2", "--epochs", "200"]
    assert main(["meta", "library", "-o", str(output), *MATERIALS, *small]) == 0
    library = load_library(output)
    assert library.materials == Materials((0.7,), (2.0,), (1.5,), 0.4, 0.6)
    expected = solve_atoms(library.materials, 0.19, 0.11, 2)
    np.testing.assert_allclose(library.surrogate.transmissions(0.19, 0.11), expected, atol=0.05)
    report = json.loads((tmp_path / "атомы-report.json").read_text())
    assert report["checksum"] == library.checksum
    assert report["phase_levels"]["by_solver"]["transmission"] > 0.8
    assert [np.asarray(Image.open(path)).std() > 5 for path in tmp_path.glob("*.png")] == [True] * 4


def test_an_imported_table_is_converted_and_a_poor_fit_is_flagged(tmp_path, capsys):
    a, b = np.meshgrid(*[np.arange(60, 251, 19)] * 2)
    np.savez(tmp_path / "meep.npz", a=a, b=b, wavelength=np.full(a.shape, 633), tx=0.9 * np.exp(-1j * a / 40))
    stated = ["--length-unit", "nm", "--time-sign", "plus", "--epochs", "1"]
    assert (
        main(["meta", "library", str(tmp_path / "meep.npz"), "-o", str(tmp_path / "a.npz"), *MATERIALS, *stated]) == 0
    )
    library = load_library(tmp_path / "a.npz")
    assert (library.materials.wavelengths_um, library.orders) == ((0.633,), None)
    np.testing.assert_allclose(library.table.transmission[0], 0.9 * np.exp(25j * library.table.sides_um[:, 0]), 1e-5)
    assert "below 0.98" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table.csv", *MATERIALS], "--length-unit, --time-sign"),
        (["--wavelength", "550"], "micrometres"),
        (["--pillar-index", "2.4", "--pillar-index", "2.5"], "2 pillar indices for 3"),
        (["--side-range", "0.1", "0.5"], "do not fit"),
        (["--lens-wavelength", "0.5"], "no wavelength"),
        (["-o", "taken.npz"], "already exists"),
    ],
)
def test_mistakes_are_refused_before_solving(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken-loss.png").touch()
    assert main(["meta", "library", *arguments]) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*.npz"))
