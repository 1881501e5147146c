"""Column names as people type them."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jaxcomp.core.pytree import suggestion

NAMES_SHOWN = 20

GLOBE = ({"lat", "latitud", "latitude"}, {"lon", "long", "lng", "longitud", "longitude"})
SPACE = ({"x"}, {"y"}, {"z"})


def find_column(typed: str, columns: Iterable[str]) -> str:
    """The column that a user means: by name, however cased or spaced, or by its number from 1.

    >>> find_column("sepal_length", ["Sepal Length", "Species"])
    'Sepal Length'
    >>> find_column("2", ["Sepal Length", "Species"])
    'Species'
    """
    names = list(columns)
    found = match_column(typed, names)
    if found is not None:
        return found
    if typed.strip().isdecimal() and 1 <= int(typed) <= len(names):
        return names[int(typed) - 1]
    raise ValueError(f"there is no column {typed!r}; {suggestion(typed, names)}")


def match_column(typed: str, columns: Iterable[str]) -> str | None:
    """The column of that name under the strictest spelling that finds one, or None."""
    names = list(columns)
    if typed in names:
        return typed
    spellings: list[Callable[[str], str]] = [_without_case, _without_punctuation]
    for spelling in spellings:
        wanted = spelling(typed)
        found = [name for name in names if wanted and spelling(name) == wanted]
        if len(found) > 1:
            raise ValueError(f"{typed!r} could mean any of {listing(found)}; type it exactly")
        if found:
            return found[0]
    return None


def match_columns(wanted: Sequence[str], available: Sequence[Any]) -> list[Any]:
    """The available name for each wanted one. No column stands in for two."""
    originals = {str(name): name for name in available}
    spare = originals.keys() - set(wanted)
    found = {}
    for name in wanted:
        found[name] = name if name in originals else match_column(name, sorted(spare))
        spare.discard(found[name])
    if missing := [repr(name) for name in wanted if found[name] is None]:
        raise ValueError(f"no column {listing(missing)}; the columns are {listing(available)}")
    return [originals[str(found[name])] for name in wanted]


def find_axes(columns: list[str], axes: tuple[set[str], ...]) -> list[str]:
    """The column for each axis, if the first two have one: `Lat`, `stop_lat` or `Latitude (deg)`."""
    found = []
    for spellings in axes:
        exact = [name for name in columns if name.strip().lower() in spellings]
        found.append(exact or [name for name in columns if words_of(name) & spellings])
    if not (found[0] and found[1]) or found[0] == found[1]:
        return []
    chosen = [name for names in found for name in names]
    if any(len(names) > 1 for names in found):
        raise ValueError(f"the coordinates could be any of {listing(chosen)}; leave the others out, or use --columns")
    return chosen


def words_of(name: str) -> set[str]:
    """In lower case: `CustomerID` and `customer_id` have the same two."""
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def listing(items: Iterable[object]) -> str:
    """A list for a message, cut short if it is long."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - NAMES_SHOWN} more" if len(words) > NAMES_SHOWN else ""
    return ", ".join(words[:NAMES_SHOWN]) + rest


@functools.lru_cache(maxsize=2**14)
def _without_case(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@functools.lru_cache(maxsize=2**14)
def _without_punctuation(name: str) -> str:
    # NFKD splits accents from their letters. Signs stay, since Na+ is not Na and -1 is not 1.
    return re.sub(r"^# |[\s_()\[\]\u0300-\u036f]|[.-](?!\d)", "", unicodedata.normalize("NFKD", name).casefold())
