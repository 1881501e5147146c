"""The data files of other map programs: SOM_PAK `.dat` and ESOM `.lrn`."""

import re

import pandas as pd

from jaxcomp.io.cells import is_number
from jaxcomp.io.delimited import Cells, column_names

_KEY, _DATA, _IGNORED, _CLASS = "9", "1", "0", "3"
_MISSING = ("x", "X")
_NAMES = re.compile(r"(?m)^[ \t]*#n[ \t](.*)")
_OPTIONS = ("weight=", "fixed=")


def is_som_pak(content: str) -> bool:
    """Whether a file starts with its dimension, and not with a row of a plain table or with a count of its rows."""
    lines = (line.group().split() for line in re.finditer(r"(?m)^[ \t]*[^#\s].*", content))
    first, second = next(lines, [""]), next(lines, [])
    if not first[0].isdecimal() or len(first) > 1:
        return first[0].isdecimal() and first[1].lower() in ("hexa", "rect")
    dimension = int(first[0])
    has_values = 0 < dimension <= len(second) and all(is_number(w) or w in _MISSING for w in second[:dimension])
    # A single column of numbers may start with 1 too.
    return has_values and (len(second) > 1 or _NAMES.search(content) is not None or any(len(row) > 1 for row in lines))


def is_lrn(content: str) -> bool:
    return re.match(r"(\s*#.*\n)*\s*%\s*\d+\s*\n(\s*#.*\n)*\s*%", content[:65536]) is not None


def read_som_pak(content: str) -> tuple[list[str], Cells]:
    """The words of the first line of a `.dat` or `.cod` file, and the rows below it."""
    rows = _words(content, comment="#")
    head = rows.pop(min(rows)) if rows else [""]
    if not head[0].isdecimal() or int(head[0]) < 1:
        raise ValueError("the first line must start with the number of features")
    if not rows:
        raise ValueError("there are no rows of data")
    dimension = int(head[0])
    for number, words in rows.items():
        if len(words) < dimension:
            raise ValueError(f"row {number} has {len(words)} values, not {dimension}")

    named = _NAMES.search(content)
    names = named.group(1).split() if named else [""] * dimension
    if len(names) != dimension:
        raise ValueError(f"the #n line has {len(names)} names for {dimension} features")
    *names, label, weight = column_names([*names, "label", "weight"])
    frame = pd.DataFrame([words[:dimension] for words in rows.values()], list(rows), names)
    cells = Cells(frame.mask(frame.isin(_MISSING)), named=named is not None)
    tails = [words[dimension:] for words in rows.values()]
    labels = [" ".join(word for word in tail if not word.startswith(_OPTIONS)) for tail in tails]
    options = [dict(word.split("=", 1) for word in tail if word.startswith(_OPTIONS)) for tail in tails]
    if any("weight" in given for given in options):
        cells.frame[weight], cells.weight = [given.get("weight", "1") for given in options], weight
    if any("fixed" in given for given in options):
        cells.notes.append("fixed= is ignored, so those rows find their own winners")
    if any(labels):
        cells.frame[label], cells.label = labels, label
    return head, cells


def read_lrn(content: str) -> Cells:
    """An ESOM file. Its type line is trusted over its column count, which is often wrong."""
    heads = re.findall(r"(?m)^[ \t]*%(.*)", content)
    if len(heads) != 4:
        raise ValueError(f"an ESOM file starts with four % lines, and this has {len(heads)}")
    types = heads[2].split()
    if unknown := set(types) - {_KEY, _DATA, _IGNORED, _CLASS}:
        raise ValueError(f"column type {min(unknown)!r} is none of 9, 1, 0 and 3")
    names = _fields(heads[3], len(types), "the line of names")
    lines = content.split("\n")
    rows = {n: _fields(lines[n - 1], len(types), f"row {n}") for n in _words(content, "#%")}
    if heads[0].split() != [str(len(rows))]:
        raise ValueError(f"the file announces {heads[0].strip()} rows and has {len(rows)}")

    kinds = dict(zip(column_names(names), types, strict=True))
    frame = pd.DataFrame(list(rows.values()), list(rows), list(kinds))
    key, label = (next((n for n in kinds if kinds[n] == kind), None) for kind in (_KEY, _CLASS))
    unused = [name for name in kinds if kinds[name] != _DATA and name not in (key, label)]
    notes = [f"the type line leaves out {', '.join(unused)}"] if unused else []
    return Cells(frame.drop(columns=unused), key=key, label=label, notes=notes)


def _words(content: str, comment: str) -> dict[int, list[str]]:
    lines = enumerate(map(str.split, content.split("\n")), start=1)
    return {number: words for number, words in lines if words and words[0][0] not in comment}


def _fields(line: str, count: int, where: str) -> list[str]:
    for fields in (line.split(), line.strip(" ").split("\t"), line.strip().split("\t")):
        if len(fields) == count:
            return fields
    raise ValueError(f"{where} has {len(line.split())} values, and the type line has {count}")
