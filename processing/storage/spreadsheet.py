"""Users' text in CSV files, which a spreadsheet must not reinterpret."""

import re

# Spreadsheets pass over spaces and quotes, and those for East Asia take the full-width signs too.
_FORMULA = r'(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])'
_STARTS_FORMULA = re.compile(rf"\s*{_FORMULA}|[\t\r']")
# Where lists are separated by semicolons or tabs, a new cell starts there, in spite of any quotes around the name.
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n]){_FORMULA}")
_CONSTANT = re.compile(r"true|false|#(n/a|(div/0|name|null|num|ref|value)[!?])", re.IGNORECASE)
_LETTERS_OF_VALUES = re.compile(
    r"""(?<![^\W\d]) (?: jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)?
        | sep(t|tember)? | oct(ober)? | nov(ember)? | dec(ember)? ) (?![^\W\d])
    | (?<=[\d.]) [et] (?=[-+]?\d)
    | (?<=\d) (\s*[ap]m | \s+[ap]) \s*$""",
    re.IGNORECASE | re.VERBOSE,
)


def spreadsheet_text(name: str) -> str:
    """The name itself, but for an apostrophe before what would become a formula, a number, a date or a truth value."""
    is_changed = _STARTS_FORMULA.match(name) or _CONSTANT.fullmatch(name.strip()) or _reads_as_value(name)
    return "'" * bool(is_changed) + _INNER_FORMULA.sub("'", name)


def _reads_as_value(name: str) -> bool:
    """It has digits, and no letters but those of a month, an exponent or a time of day."""
    return any(map(str.isdigit, name)) and not any(map(str.isalpha, _LETTERS_OF_VALUES.sub("", name)))
