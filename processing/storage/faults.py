"""A pydantic error as one line: where the first fault is, and what is wrong there."""

import difflib
from collections.abc import Collection, Mapping

from pydantic import BaseModel, ValidationError

from polarlab.processing.core.errors import InputError

_PLAIN_WORDS = {
    "tuple_type": "It should be a list in square brackets",
    "model_type": 'It should be a name in quotes, or a table such as {name = "R", slot = 1}',
}


def first_fault(error: ValidationError) -> str:
    """For a file that Polarlab wrote. The caller adds the remedy."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")


def fault_with_advice(
    error: ValidationError,
    values: Mapping[str, object],
    keys: Collection[str],
    kind: str,
    *,
    wanted: Mapping[str, str] = {},
    tables: Mapping[str, type[BaseModel]] = {},
) -> str:
    """For `values` that a person wrote. `kind` is such as "a plan".

    `wanted` says what a key should be, in place of pydantic's words. `tables` has the models of [[table]] entries.
    """
    # A misspelt key also shows up as a missing one, which says less.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    top, *inner = map(str, fault["loc"] or [""])
    place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
    match fault["type"]:
        case "extra_forbidden" if inner:
            known = tables[top].model_fields
            advice = f"Move it above the first [[{top}]] line." if inner[-1] in keys else _suggestion(inner[-1], known)
            return f"{place}: This key is not known here. {advice}"
        case "extra_forbidden" if isinstance(fault["input"], dict) and not tables:
            return f"[{top:.60}]: {kind.capitalize()} has no sections. Remove this line."
        case "extra_forbidden":
            return f"{top!r:.60} is not a key of {kind}. {_suggestion(top, keys)}"
        case "value_error" if top not in wanted or isinstance(fault["ctx"]["error"], InputError):
            cause = f"{place}: {fault['ctx']['error']}".removeprefix(": ")
            return cause if cause.endswith((".", "?")) else f"{cause}."
        case _ if top in wanted:
            return f"{top}: It should be {wanted[top]}, but is {values[top]!r:.60}. Change it."
        case "missing":
            return f"{place}: This key is missing. Add it."
        case "int_type" | "float_type" | "int_parsing" | "float_parsing" if isinstance(fault["input"], str):
            should = f"It should be a {'whole ' * fault['type'].startswith('int')}number without quotes"
        case "too_long":
            should = f"It should have at most {fault['ctx']['max_length']} entries"
        case other:
            should = _PLAIN_WORDS.get(other, fault["msg"].replace("Input", "It"))
    return f"{place}: {should}, but is {fault['input']!r:.60}. Change it."


def _suggestion(unknown: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(unknown.lower(), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
