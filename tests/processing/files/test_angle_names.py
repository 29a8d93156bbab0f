"""Which names are taken for angles."""

import numpy as np
import pytest

from polarlab.processing.files.scenes.angle_names import Naming, groups_of

USUAL = (0, 45, 90, 135)


def sure(names):
    return [(group.name, group.numbers) for group in groups_of(list(names)) if group.naming == Naming.SURE]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        *[(each, "vase") for each in ("vase{}", "vase-{}", "vase_P{:03}", "vase ({}°)", "{}deg_vase", "vase.{}")],
        *[(each, "vase") for each in ("vase_{}d", "vase_pol{}", "I{}_vase", "vase_{:.1f}", "vase_{:04}", "vase{:+}")],
        ("vase_{}_registered", "vase_registered"),
        ("2031-04-05_cam0_{}_7", "2031-04-05_cam0_7"),
        ("İzmir_{}", "İzmir"),
        ("{}", ""),
    ],
)
def test_the_angle_may_stand_anywhere(pattern, name):
    assert sure(pattern.format(angle) for angle in USUAL) == [(name, USUAL)]


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ("x_-45 x_0 x_45 x_90", (-45, 0, 45, 90)),
        ("x-45 x0 x45 x90", (-45, 0, 45, 90)),
        ("x_m45 x_0 x_p45 x_p90", (-45, 0, 45, 90)),
        ("x_-60 x_+0 x_+60", (-60, 0, 60)),
        ("x_-45 x_-90 x_-135 x_-180", (-180, -135, -90, -45)),
        ("x-45 x-90 x-135 x-180", (45, 90, 135, 180)),
        ("cam0 cam45 cam90", (0, 45, 90)),
        ("x_10 x_70 x_130", (10, 70, 130)),
        ("x_0 x_20 x_75 x_130", (0, 20, 75, 130)),
        ("x_3deg x_31deg x_77deg", (3, 31, 77)),
        ("x_0 x_22.5 x_45 x_67.5 x_90 x_112.5 x_135 x_157.5", tuple(22.5 * np.arange(8))),
        ("x_22p5 x_67p5 x_112p5 x_157p5", (22.5, 67.5, 112.5, 157.5)),
        ("x_0 x_45 x_90 x_135 x_180", (*USUAL, 180)),
        ("x_0 x_45 x_90 x_135 x_2031", USUAL),
    ],
)
def test_signs_fractions_and_other_angles(names, angles):
    assert [numbers for _, numbers in sure(names.split())] == [angles]


@pytest.mark.parametrize("pattern", ["{}", "img_{:04}", "frame{}", "pol_{:05}", "cam0_{}", "t{}_run45"])
def test_frames_are_never_sure_to_be_angles(pattern):
    random = np.random.default_rng(0)
    series = [range(140), range(180), range(0, 1000, 5), range(0, 900, 45), range(0, 100, 10), range(40, 50)]
    series += [sorted(set(range(200)) - set(random.choice(200, 60))) for _ in range(5)]
    for numbers in series:
        assert not sure(pattern.format(number) for number in numbers), numbers


@pytest.mark.parametrize(
    "names",
    [
        "frame_0 frame_60 frame_120",
        "x_0ms x_45ms x_90ms x_135ms",
        "x_450 x_550 x_650",
        "x_10 x_20 x_40 x_80 x_160",
        "hwp_0 hwp_45 hwp_90 hwp_135",
        "x_0 x_90 x_180 x_270",
        "angle_1 angle_2 angle_3 angle_4",
    ],
)
def test_other_numbers_are_not(names):
    assert not sure(names.split())


def test_numbered_scenes_and_views_keep_their_angles():
    assert sure(f"{scene}_{angle}" for scene in range(150) for angle in USUAL) == [(str(k), USUAL) for k in range(150)]
    assert {name for name, _ in sure(f"v{view}_pol{angle}" for view in USUAL for angle in USUAL)} == {
        f"v{view}" for view in USUAL
    }
    assert all(group.is_ambiguous for group in groups_of([f"{view}_{angle}" for view in USUAL for angle in USUAL]))


@pytest.mark.parametrize("pattern", ["vase_{}", "I{}_vase", "vase-pol{}", "{}.vase", "vase_I_{}"])
@pytest.mark.parametrize("states", ["H D V A", "h d v a R L", "horizontal diagonal vertical anti-diagonal"])
def test_letters_name_the_usual_angles(pattern, states):
    (group,) = groups_of([pattern.format(state) for state in states.split()])
    assert (group.members, group.numbers, group.naming) == ((0, 1, 2, 3), USUAL, Naming.SURE)


def test_letters_that_count_or_name_two_states_are_no_plain_angles():
    assert not sure(f"well_{letter}" for letter in "ABCDEFGH")
    assert not sure(first + second for first in "HVDA" for second in "HVDA")
    assert all(group.is_ambiguous for group in groups_of([f"{one}_{other}" for one in "HVDA" for other in "HVDA"]))
    assert sure(f"{state}_{angle}" for state in "HVDA" for angle in USUAL) == [(state, USUAL) for state in "ADHV"]
