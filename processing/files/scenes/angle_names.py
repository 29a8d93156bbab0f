"""Which names are the angles of one scene.

Names that differ in one number form a group. The numbers and the words beside them tell angles from a count of frames.
The letters H, D, V and A stand for 0°, 45°, 90° and 135°.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.storage.names import natural_key

MIN_ANGLES = 3

_WHOLE = re.compile(r"[0-9]+")
_FRACTION = re.compile(r"(?<![0-9])(?:[0-9]{1,3}[.,p][0-9]{1,2}|(?:0?22|0?67|112|157)_5)(?![0-9])")
_SEPARATORS = " _.-=()[]"
_ANGLE_WORDS = r"pol|polari[sz](?:er|ation)|analy[sz]er|angle|ang|theta|phi|deg|lp"
_ANGLE_BEFORE = re.compile(rf"(?:{_ANGLE_WORDS})[ _.=-]*$")
_DEGREES = re.compile(r"[ _-]?(?:degrees?|degs?|grad|°|º|度)(?![a-z])|d(?![a-z0-9])")
_LABEL_BEFORE = re.compile(rf"(?<![^ _.-])(?:{_ANGLE_WORDS}|i|p|rgb)$", re.IGNORECASE)
_COUNT_BEFORE = re.compile(r"(?<![a-z])(?:frames?|f|t|time|exp|exposure|gain|z|temp|run|take|scene|idx|seq)[ _.=-]*$")
_OTHER_UNIT = re.compile(r"(?:[ _-]?(?:[mun]s|µs|[mnuc]m|µm|db|fps|hz|px|bits?|min|sec)|[skv%])(?![a-z])")
_PLATE_BEFORE = re.compile(r"(?:[hq]wp|wave[ _-]?plate|retarder)[ _.=-]*$")
_MINUS = re.compile(r"(?:-|−|minus|neg|m|n)$")
_PLUS = ("", "+", "p", "plus", "pos")
_STATE = re.compile(
    r"(?:(?<![a-z])|(?<=(?<![a-z])i)|(?<=pol))"
    r"(?:anti[ _-]?diag(?:onal)?|diag(?:onal)?|hor(?:iz(?:ontal)?)?|ver(?:t(?:ical)?)?|[a-z])(?![a-z])"
)
_STATES_DEG = dict(zip("hdva", ANGLES_DEG, strict=True))
_CIRCULAR_STATES = "rl"
_MAX_DIGITS = 12
_MAX_STRAYS = 2


class Naming(IntEnum):
    """How plainly a group's numbers are angles."""

    FEW = 0
    """One or two of the usual four."""
    COUNTED = 1
    """They count something else, so only stated angles make a scene of them."""
    LIKELY = 2
    """They may be angles or every nth frame. The samples or the user must confirm them."""
    SURE = 3


@dataclass(frozen=True)
class NamedGroup:
    name: str
    """The text around the number."""
    members: tuple[int, ...]
    """Indices into the names, by rising number."""
    numbers: tuple[float, ...]
    naming: Naming
    is_ambiguous: bool = False
    """Another number in the same names could as well be the angle."""


class _Number(NamedTuple):
    value: float
    member: int
    start: int
    end: int


_Template = tuple[str, str]


class _Candidate(NamedTuple):
    rank: tuple[Naming, bool, bool, bool]
    numbers: list[_Number]


def groups_of(names: Sequence[str], stated_count: int = 0) -> list[NamedGroup]:
    """Groups that share no name. Those that count something else are kept if they have `stated_count` members."""
    lowered = [_lowered(name) for name in names]
    templates: dict[_Template, list[_Number]] = defaultdict(list)
    for member, name in enumerate(lowered):
        for number in _numbers_in(name, member):
            templates[name[: number.start], name[number.end :]].append(number)
    _join_signs(templates)
    candidates = [_judged(template, numbers) for template, numbers in templates.items()]
    candidates += _by_letters(lowered)
    placed = {number.member for each in candidates if each.rank[0] >= Naming.LIKELY for number in each.numbers}
    candidates += _beside_counters(lowered, (member for member in range(len(names)) if member not in placed))
    kept = (each for each in candidates if each.rank[0] != Naming.COUNTED or len(each.numbers) == stated_count)

    groups: list[NamedGroup] = []
    owners: dict[int, tuple[int, _Candidate, _Number]] = {}
    # Of 22 and 22.5, the longer reading comes first.
    for each in sorted(kept, key=lambda c: (c.rank, len(c.numbers), c.numbers[0].end), reverse=True):
        rivals = [(number, *owners[number.member]) for number in each.numbers if number.member in owners]
        for own, place, rival, other in rivals:
            if rival.rank == each.rank and (own.start >= other.end or other.start >= own.end):
                groups[place] = replace(groups[place], is_ambiguous=True)
        if not rivals:
            owners |= {number.member: (len(groups), each, number) for number in each.numbers}
            members, values = tuple(n.member for n in each.numbers), tuple(n.value for n in each.numbers)
            groups.append(NamedGroup(_name_around(names, each.numbers), members, values, each.rank[0]))
    return sorted(groups, key=lambda group: natural_key(group.name))


def may_name_angle(name: str) -> bool:
    return any(map(str.isdecimal, name)) or any(each[0][0] in _STATES_DEG for each in _STATE.finditer(_lowered(name)))


def without_angle(name: str, angle_deg: float) -> str:
    """What is left of a name that repeats its folder's angle, as in `gt_45/cup_45`."""
    same = [number for number in _numbers_in(_lowered(name), 0) if number.value == abs(angle_deg)]
    states = (each for each in _STATE.finditer(_lowered(name)) if _STATES_DEG.get(each[0][0]) == angle_deg)
    same = same or [_Number(angle_deg, 0, *each.span()) for each in states]
    return _name_around([name], same[-1:]) if same else name


def _lowered(name: str) -> str:
    """Of the same length, so that places in it hold for the name."""
    return name.lower() if name.isascii() else "".join(letter.lower()[0] for letter in name)


def _numbers_in(name: str, member: int) -> Iterator[_Number]:
    for match in (*_WHOLE.finditer(name), *_FRACTION.finditer(name)):
        if len(match[0]) <= _MAX_DIGITS:
            yield _Number(float(re.sub(r"\D", ".", match[0])), member, *match.span())


def _join_signs(templates: dict[_Template, list[_Number]]) -> None:
    """`x_-45` and `x_m45` are negative beside `x_0`, but the hyphen of `x-0` and `x-45` only separates."""
    for before, after in list(templates):
        numbers = templates.get((before, after), [])
        if not numbers or not (sign := _MINUS.search(before) or re.search(r"\+$", before)):
            continue
        base = before[: sign.start()]
        others = [key for plus in _PLUS if (key := (base + plus, after)) in templates and key[0] != before]
        is_sign = bool(others) or (sign[0] in "-−" and base[-1:] in _SEPARATORS)
        if sign[0] != "+" and (not is_sign or any(number.value == 0 for number in numbers)):
            continue
        factor = 1 if sign[0] == "+" else -1
        joined = [n._replace(value=factor * n.value, start=sign.start()) for n in templates.pop((before, after))]
        joined += [number._replace(start=sign.start()) for key in others for number in templates.pop(key)]
        templates[base, after] = joined


def _judged(template: _Template, numbers: list[_Number]) -> _Candidate:
    (before, after), numbers = template, sorted(numbers)
    has_unit, has_word = bool(_DEGREES.match(after)), bool(_ANGLE_BEFORE.search(before))
    usual = [number for number in numbers if number.value in ANGLES_DEG]
    has_four = len({number.value for number in usual}) == len(ANGLES_DEG)
    if len(numbers) < MIN_ANGLES:
        naming = Naming.FEW if usual == numbers and not _OTHER_UNIT.match(after) else Naming.COUNTED
    elif _OTHER_UNIT.match(after) or _PLATE_BEFORE.search(before):
        naming = Naming.COUNTED
    else:
        is_padded = any(number.end - number.start > 3 and 0 <= number.value < 10 for number in numbers[:1])
        counts = bool(_COUNT_BEFORE.search(before)) or (is_padded and all(n.value % 1 == 0 for n in numbers))
        naming = _naming(tuple(number.value for number in numbers), has_unit, has_word, counts)
        strays = sorted(number.value for number in numbers if number.value not in ANGLES_DEG)
        is_series = any(b - a == 1 for a, b in pairwise(strays)) or len(set(_steps(n.value for n in numbers))) == 1
        if naming < Naming.SURE and has_four and len(strays) <= _MAX_STRAYS and not is_series:
            naming, numbers = Naming.SURE, usual
    is_usual = has_four or all(number.value % 45 == 0 for number in numbers)
    return _Candidate((naming, has_word, has_unit, is_usual), numbers)


def _by_letters(names: Sequence[str]) -> Iterator[_Candidate]:
    """Names that differ in a polarization state. Any other letter among them shows that the letters only count."""
    templates: dict[_Template, list[tuple[str, _Number]]] = defaultdict(list)
    for member, name in enumerate(names):
        for match in _STATE.finditer(name):
            if (letter := match[0][0]) not in _CIRCULAR_STATES:
                number = _Number(float(_STATES_DEG.get(letter, -1)), member, *match.span())
                templates[name[: match.start()], name[match.end() :]].append((letter, number))
    for (before, _), found in templates.items():
        letters = {letter for letter, _ in found}
        if letters <= set(_STATES_DEG) and (len(letters) >= MIN_ANGLES or letters == {"h", "v"}):
            naming = Naming.SURE if len(letters) >= MIN_ANGLES else Naming.FEW
            rank = naming, bool(_ANGLE_BEFORE.search(before)), False, False
            yield _Candidate(rank, sorted(number for _, number in found))


def _steps(values: Iterable[float]) -> list[float]:
    return [round(second - first, 2) for first, second in pairwise(values)]


@lru_cache(256)
def _naming(values: tuple[float, ...], has_unit: bool, has_word: bool, counts: bool) -> Naming:
    directions = sorted({round(value % 180, 2) for value in values})
    if len(directions) < MIN_ANGLES or max(map(abs, values)) > 360:
        return Naming.COUNTED
    steps, gaps = _steps(sorted(set(values))), _steps([*directions, directions[0] + 180])
    is_spread = max(gaps) <= 90
    if (has_unit and (min(steps) >= 2 or is_spread)) or (gaps == [45] * 4 and len(steps) == 3):
        return Naming.SURE
    if min(steps) < 2:
        return Naming.COUNTED
    if counts or not is_spread:
        return Naming.LIKELY
    is_even = max(gaps) - min(gaps) <= 1 and min(gaps) >= 5
    # People choose round angles far apart. Every nth frame goes up in equal steps that need not fill a half turn.
    is_chosen = len(set(steps)) > 1 and min(gaps) >= 15 and all(value % 2.5 == 0 for value in values)
    is_usual = all(value % 45 == 0 for value in values)
    return Naming.SURE if has_word or is_even or is_chosen or is_usual else Naming.LIKELY


def _beside_counters(names: Sequence[str], members: Iterable[int]) -> Iterator[_Candidate]:
    """Where a camera's count or clock changes along with the angle, as in `0007_0deg` and `0008_45deg`."""
    runs: dict[_Template, list[dict[float, _Number]]] = defaultdict(lambda: [{}])
    for member in sorted(members, key=lambda member: natural_key(names[member])):
        name = names[member]
        for number in _numbers_in(name, member):
            before, after = name[: number.start], name[number.end :]
            if _DEGREES.match(after) or _ANGLE_BEFORE.search(before):
                own = runs[_WHOLE.sub("#", before), _WHOLE.sub("#", after)]
                if number.value in own[-1]:
                    own.append({})
                own[-1][number.value] = number
    for template, own in runs.items():
        for run in own:
            judged = _judged(template, list(run.values()))
            if judged.rank[0] == Naming.SURE:
                yield judged._replace(rank=(Naming.LIKELY, *judged.rank[1:]))


def _name_around(names: Sequence[str], numbers: Sequence[_Number]) -> str:
    number = next((each for each in numbers if each.value >= 0), numbers[0])
    name = names[number.member]
    before, after = name[: number.start], name[number.end :]
    if unit := _DEGREES.match(_lowered(after)):
        after = after[unit.end() :]
    before = _LABEL_BEFORE.sub("", before)
    return "_".join(filter(None, (before.rstrip(_SEPARATORS), after.strip(_SEPARATORS))))
