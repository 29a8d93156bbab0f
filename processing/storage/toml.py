"""Reading small TOML files as people save them."""

import codecs
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from polarlab.processing.core.errors import InputError

_Settings = TypeVar("_Settings")
_USUAL_ADVICE = 'Put text in straight "quotes", write decimals with a point, and give each key once.'
_ADVICE = {
    "<no-break space>": "Type an ordinary space in its place.",
    "```": "Remove the lines of backticks.",
    "\\\\": "Put text with backslashes in 'single quotes'.",
}
"""By what the faulty line shows."""


def read_toml(
    path: Path | str, build: Callable[[Mapping[str, Any]], _Settings], kind: str, max_bytes: int, if_empty: str
) -> _Settings:
    """What `build` makes of the file's values. Every fault becomes one line that names the file."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            limit = f"{max_bytes // 10**6} MB" if max_bytes >= 10**6 else f"{max_bytes // 1024} kB"
            article = "an" if kind[0] in "aeiou" else "a"
            raise InputError(f"It is over {limit}, too large for {article} {kind}. Check that it is the right file.")
        # Windows PowerShell's > writes UTF-16.
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        if not (values := _parsed(text.replace("\r\n", "\n").replace("\r", "\n"))):
            raise InputError(f"It holds no settings. {if_empty}")
        return build(values)
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path} ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path}: It is not UTF-8 text. Save it again, with the encoding UTF-8.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        hint = next((advice for sign, advice in _ADVICE.items() if sign in str(error)), _USUAL_ADVICE)
        raise InputError(f"{path}: It is not valid TOML: {error}. {hint}") from None


def _parsed(text: str) -> dict[str, Any]:
    """A fault quotes its line, which shows what an editor does not, such as a web page's no-break space."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if not (place := re.search(r"at line (\d+)", str(error))):
            raise
        line = text.split("\n")[int(place[1]) - 1].replace("\xa0", "<no-break space>")
        raise ValueError(f"{error} in {line!r:.80}") from None


def require_known_version(values: Mapping[str, Any], kind: str, newest: int = 1) -> None:
    """Checked first, since a newer file's keys would be reported as mistakes. `kind` is such as "a plan"."""
    if type(version := values.get("version")) is int and version > newest:
        raise InputError(f"It is {kind} of version {version}. Update Polarlab to open it.")
    if version in ("1", str(newest)):
        raise InputError("version: It is in quotes, which make it text. Write numbers without them.")
