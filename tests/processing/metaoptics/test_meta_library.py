import subprocess
import sys

import numpy as np
import pytest

from polarlab.app.workflows.meta.library import LibrarySettings
from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.atom_import import TableConventions, import_table
from polarlab.processing.metaoptics.atoms.surrogate_training import fit_surrogate, split_atoms
from polarlab.processing.metaoptics.atoms.table import AtomTable, table_sides
from polarlab.processing.metaoptics.library import SHIPPED_LIBRARY, load_library, read_arrays
from polarlab.processing.metaoptics.phase_levels import PhaseLevels, choose_phase_levels, solve_phase_levels

MICROMETRES = TableConventions("um", "minus")
HEADER = "a,b,wavelength,tx_re,tx_im\n"


@pytest.fixture(scope="module")
def library():
    return load_library()


def test_the_shipped_surrogate_fits_held_out_atoms(library):
    assert library.surrogate.side_range_um == (0.06, 0.25)
    np.testing.assert_array_equal(
        library.table.sides_um, table_sides(0.4, (0.06, 0.25), LibrarySettings.steps, LibrarySettings.design_steps)
    )
    table = library.table.within((0.06, 0.25))
    test = split_atoms(table.sides_um, 0)[2]
    truth, prediction = table.transmission[:, test], library.surrogate.transmissions(*table.sides_um[test].T)[0]
    r_squared = 1 - np.mean(np.abs(prediction - truth) ** 2, axis=1) / np.var(truth, axis=1)
    assert r_squared.min() >= 0.98
    np.testing.assert_allclose(r_squared, library.r_squared, atol=1e-4)


def test_the_split_is_8_1_1_and_keeps_mirror_images_together(library):
    sides = library.table.sides_um
    parts = split_atoms(sides, 3)
    assert [len(part) / len(sides) for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    shapes = [{tuple(sorted(pair)) for pair in sides[part]} for part in parts]
    assert sum(map(len, shapes)) == len(set.union(*shapes))


def test_atoms_never_gain_power_and_squares_are_isotropic(library):
    a, b = np.random.default_rng(0).uniform(0.06, 0.25, (2, 50, 60))
    for values in library.surrogate.transmissions(a, b):
        assert (values.shape, values.dtype) == ((3, 50, 60), np.complex64)
        assert np.abs(values).max() <= 1
    np.testing.assert_allclose(*library.surrogate.transmissions(a, a), atol=1e-5)


def test_tensors_give_the_same_values_and_true_gradients(library):
    import torch

    a, b = np.array([0.08, 0.12, 0.21]), np.array([0.15, 0.07, 0.1])
    tensor = torch.tensor(a, requires_grad=True)
    values = torch.stack(library.surrogate.transmissions(tensor, torch.tensor(b)))
    np.testing.assert_allclose(values.detach().numpy(), library.surrogate.transmissions(a, b), atol=1e-4)
    values.real.sum().backward()
    after, before = (np.real(library.surrogate.transmissions(a + step, b)).sum((0, 1)) for step in (2e-5, -2e-5))
    np.testing.assert_allclose(tensor.grad.numpy(), (after - before) / 4e-5, rtol=0.02, atol=0.3)


def test_arrays_need_no_torch():
    script = (
        "import sys; from polarlab.processing.metaoptics.library import load_library;"
        "load_library().surrogate.transmissions(0.1, 0.2); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_table_with_an_empty_region_is_not_fitted(library):
    kept = library.table.sides_um[:, 0] < 0.15
    with pytest.raises(InputError, match="no atom near"):
        fit_surrogate(AtomTable(library.table.sides_um[kept], library.table.transmission[:, kept]), (0.06, 0.25))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "version 2"), ({"height_um": 0.7}, "damaged"), ({"format": "other"}, "not an atom library")],
)
def test_altered_files_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "atoms.npz", **read_arrays(SHIPPED_LIBRARY) | change)
    with pytest.raises(InputError, match=message):
        load_library(tmp_path / "atoms.npz")


def test_cut_files_and_pickles_are_refused(tmp_path):
    (tmp_path / "cut.npz").write_bytes(SHIPPED_LIBRARY.read_bytes()[:9000])
    np.savez(tmp_path / "pickle.npz", format=np.array([{}]))
    for name in "cut.npz", "pickle.npz":
        with pytest.raises(InputError, match="plain arrays"):
            load_library(tmp_path / name)


def test_phase_levels_match_the_papers_fit_and_hold_under_the_solver(library):
    levels = choose_phase_levels(library, 0.4358)
    assert levels.a_um.shape == (256,)
    assert 0.06 <= np.min([levels.a_um, levels.b_um]) <= np.max([levels.a_um, levels.b_um]) <= 0.25
    assert levels.r_squared >= 0.998
    assert levels.phase_mse <= 0.005128
    solved = solve_phase_levels(library, choose_phase_levels(library, 0.4358, 16), 10)
    assert solved.r_squared > 0.99
    assert solved.transmission > 0.75
    with pytest.raises(InputError, match="no wavelength of"):
        choose_phase_levels(library, 0.5)


def test_phase_errors_wrap():
    levels = PhaseLevels(0.5, np.zeros(2), np.zeros(2), 0.5 * np.exp(1j * np.array([[-0.1, np.pi + 0.1]] * 2)))
    assert (levels.phase_mse, levels.transmission) == pytest.approx((0.01, 0.25))
    assert levels.r_squared == pytest.approx(1 - 0.01 / (np.pi / 2) ** 2)


@pytest.mark.parametrize(
    ("text", "conventions"),
    [
        ("a,b,wavelength,tx_re,tx_im,ty_re,ty_im\n0.2,0.1,0.7,0,0.5,-0.8,0\n", MICROMETRES),
        (
            "\ufeffSweep 3\r\n\r\nA (µm);B (µm);Wavelength;Tx re;Tx im;Note\r\n0,1;0,2;0,7;−0,8;0;x\r\n;;;;\r\n"
            "0,2;0,1;0,7;0;5E-01;\r\n",
            MICROMETRES,
        ),
        (
            "# a_nm b_nm theta wavelength tx_amplitude tx_phase\n100  200 0 700 0.4 180\n200 100 0 700 0.25 -90\n"
            "200 100 45 700 0.1 10\n",
            TableConventions("nm", "plus", "deg", 2.0),
        ),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, conventions):
    (tmp_path / "table.csv").write_bytes(text.encode())
    wavelengths, table = import_table(tmp_path / "table.csv", conventions)
    assert wavelengths == (0.7,)
    np.testing.assert_allclose(table.sides_um, [[0.1, 0.2], [0.2, 0.1]])
    np.testing.assert_allclose(table.transmission, [[-0.8, 0.5j]], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no unrotated pillars"),
        ("1,2,3\n", "no line names"),
        (HEADER + "0.1,0.1,0.7,nan,0\n", "line 2"),
        (HEADER + "# Why?\n#0.1,0.2,0.7,1,0\n0.1,0.1,0.7,1,0\n#DIV/0!,0.2,0.7,1,0\n", "line 5"),
        (HEADER + "0.1,0.1,0.7,1,0\n#N/A,0.2,0.7,1,0\n", "line 3"),
        ("a\uff08nm\uff09,b,wavelength,tx_re,tx_im\n", "is in nm"),
        (HEADER + "0,1,0,1,0,7,0,5,0\n", "more values"),
        (HEADER + "0.1,0.1,0.7,1.2,0\n", "amplitude-scale"),
        (HEADER + "0.1,0.1,0.7,1,0\n0.1,0.1,0.7,0,1\n", "two different"),
        (HEADER + "0.1,0.1,0.7,1,0\n0.1,0.2,0.5,0,1\n", "is missing"),
        ("a (nm),b,wavelength,tx_re,tx_im\n", "is in nm"),
        ("a,b,wavelength,tx_amplitude,tx_phase\n0.1,0.1,0.7,1,3\n", "phase-unit"),
    ],
)
def test_doubtful_tables_are_refused_by_cause(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        import_table(tmp_path / "table.csv", MICROMETRES)


def test_grouped_thousands_are_not_read_as_decimals(tmp_path):
    (tmp_path / "table.csv").write_text(HEADER + '100,100,"1,064",1,0\n')
    with pytest.raises(InputError, match="thousands"):
        import_table(tmp_path / "table.csv", TableConventions("nm", "minus"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252", "cp1251"])
def test_units_are_read_in_the_encodings_of_windows(tmp_path, encoding):
    path = tmp_path / "table.csv"
    path.write_text("a (µm),b (µm),wavelength,tx_amplitude,tx_phase (°)\n0.1,0.1,0.7,1,90\n", encoding)
    assert import_table(path, TableConventions("um", "minus", "deg"))[1].transmission[0, 0] == pytest.approx(1j)
    with pytest.raises(InputError, match="is in deg"):
        import_table(path, TableConventions("um", "minus", "rad"))


def test_radians_are_not_taken_for_degrees(tmp_path):
    (tmp_path / "table.csv").write_text("a,b,wavelength,tx_amplitude,tx_phase\n0.1,0.1,0.7,1,6.2\n0.2,0.2,0.7,1,0\n")
    with pytest.raises(InputError, match="as radians would"):
        import_table(tmp_path / "table.csv", TableConventions("um", "minus", "deg"))
