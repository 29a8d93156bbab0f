import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.named import angles_in_names


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ("0 30 022.5deg qwp_-15", [0, 30, 22.5, -15]),
        ("qwp-0 qwp-15 qwp-30", [0, 15, 30]),
        ("qwp-15 qwp0 qwp15", [-15, 0, 15]),
        ("qwp--15 qwp-0 qwp-15", [-15, 0, 15]),
        ("-15 -30 -45", [-15, -30, -45]),
        ("a_m15 a_0 a_p15 a_22p5", [-15, 0, 15, 22.5]),
        ("0 22,5 45", [0, 22.5, 45]),
        ("0 22_5 45 67_5", [0, 22.5, 45, 67.5]),
        ("cup2_0_10ms cup2_30_20ms cup2_60_10ms", [0, 30, 60]),
        ("f001_qwp40 f002_qwp0 f003_qwp20", [40, 0, 20]),
        ("0deg_1 0deg_2 30deg_1", [0, 0, 30]),
        ("0 30 60 dark_0 result2 notes", [0, 30, 60]),
    ],
)
def test_one_angle(names, angles):
    assert angles_in_names(names.split()) == {index: (angle,) for index, angle in enumerate(angles)}


@pytest.mark.parametrize(
    "names", ["0_0 30_150 22.5_-5", "0-0 30-150 22.5--5", "qwp1_0_qwp2_0 qwp1_30_qwp2_150 qwp1_22.5_qwp2_-5"]
)
def test_two_angles(names):
    assert list(angles_in_names(names.split(), 2).values()) == [(0, 0), (30, 150), (22.5, -5)]


@pytest.mark.parametrize("names", ["a b", "1_10 2_20 3_30", "a0 a30 a60 b0 b30 b60", "20270101 20270102"])
def test_doubtful_names_are_refused(names):
    with pytest.raises(InputError):
        angles_in_names(names.split())
