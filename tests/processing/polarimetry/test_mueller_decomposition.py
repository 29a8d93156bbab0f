import numpy as np
import polanalyser as pa
import pytest
from katsu import mueller as katsu

from polarlab.processing.polarimetry.mueller import MuellerMark, decompose
from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR
from support.mueller_frames import diattenuator, plate

PAULI = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]]])


def test_it_recovers_the_factors_and_agrees_with_katsu():
    rng = np.random.default_rng(0)
    for _ in range(40):
        strength, retardance, axis, kept = rng.uniform((0, 10, 1, 0.3), (0.9, 170, 179, 0.8))
        turn = pa.rotator(rng.uniform(0, 3))
        depolarizer = turn @ np.diag([1, kept + 0.1, kept, kept - 0.1]) @ turn.T
        matrix = depolarizer @ plate(retardance, axis) @ diattenuator(strength, rng.uniform(0, 180))
        found = decompose(matrix)
        numbers = found.diattenuation, found.retardance_deg, found.axis_deg, found.depolarization
        assert numbers == pytest.approx((strength, retardance, axis, 1 - kept), abs=1e-3)
        assert not found.marks & MuellerMark.UNPHYSICAL
        theirs = katsu.decompose_depolarizer(matrix, return_all=True)
        assert found.depolarization == pytest.approx(1 - np.trace(theirs[0][1:, 1:]) / 3, abs=1e-5)
        assert found.retardance_deg == pytest.approx(np.degrees(katsu.retardance_from_mueller(theirs[1])), abs=1e-3)
        assert found.diattenuation == pytest.approx(katsu.diattenuation_from_mueller(theirs[2]), abs=1e-5)


@pytest.mark.parametrize(
    ("matrix", "marks", "numbers"),
    [
        (np.eye(4), MuellerMark.NO_AXIS, {"retardance_deg": 0, "depolarization": 0, "diattenuation": 0}),
        (pa.rotator(np.radians(10)), MuellerMark.NO_AXIS, {"retardance_deg": 20}),
        (plate(180, 30), MuellerMark.NO_AXIS, {"retardance_deg": 180}),
        (pa.polarizer(1), MuellerMark.POLARIZING, {"diattenuation": 1}),
        (np.diag([1, 0, 0, 0]), MuellerMark.DEPOLARIZED, {"depolarization": 1}),
        (np.diag([1, 0.6, 0, 0]), MuellerMark.DEPOLARIZED, {"depolarization": 0.8}),
        (np.diag([1, -0.3, -0.3, -0.3]) @ plate(40, 20), 0, {"retardance_deg": 40, "depolarization": 0.7}),
    ],
)
def test_singular_matrices_give_only_what_they_define(matrix, marks, numbers):
    found = decompose(matrix)
    assert found.marks == marks
    assert {name: float(found.masked(name)) for name in numbers} == pytest.approx(numbers, abs=1e-3)
    assert np.isnan(found.masked("axis_deg")) == bool(marks)


def test_no_light_and_no_number_are_marked():
    found = decompose(np.array([np.zeros((4, 4)), np.full((4, 4), np.nan)]))
    assert np.all(found.marks & MuellerMark.DARK)
    assert np.isfinite(found.retardance_deg).all()


def test_unphysical_matrices_are_those_with_a_negative_coherency_eigenvalue():
    matrices = np.random.default_rng(1).normal(0, 0.2, (4000, 4, 4))
    matrices[:, 0, 0] = 1
    basis = np.array([[np.kron(a, b.conj()) for b in PAULI] for a in PAULI]) / 4
    lowest = np.linalg.eigvalsh(np.einsum("nij,ijab->nab", matrices, basis))[:, 0]
    expected = lowest < -MAX_ELEMENT_ERROR
    assert 0.2 < expected.mean() < 0.8
    assert np.array_equal(decompose(matrices).marks & MuellerMark.UNPHYSICAL > 0, expected)
    assert not (decompose(matrices, noise=0.2).marks & MuellerMark.UNPHYSICAL).any()
