"""`jaxcomp rerun DIR`: repeat the command that filled a folder, and compare every run bit for bit."""

import argparse
import contextlib
import io
import tempfile
from collections.abc import Iterator

import jax
import numpy as np

from jaxcomp.cli.folder import Folder
from jaxcomp.cli.main import parse
from jaxcomp.runs.checkpoints import differences
from jaxcomp.runs.loading import RECORD_FILE, load
from jaxcomp.runs.points import identity
from jaxcomp.runs.provenance import changed_parts
from jaxcomp.runs.run import Run


def run(arguments: argparse.Namespace) -> int:
    folder = Folder(arguments.folder)
    if not folder.record:
        raise ValueError(f"{folder.root} has no {RECORD_FILE}, so no command finished there")
    saved = {identity(run.labels): run for run in load(folder.root)}
    command = parse(folder.record["words"])
    if not hasattr(command, "out"):
        raise ValueError(f"{folder.root / RECORD_FILE} names no training command")
    print(f"Repeating: jaxcomp {' '.join(command.words)}")
    directory = folder.root.resolve() / folder.record["cwd"]
    if arguments.file or not directory.is_dir():
        directory, command.file = directory.cwd(), arguments.file or command.file
    with tempfile.TemporaryDirectory() as command.out:
        with contextlib.chdir(directory), contextlib.redirect_stdout(io.StringIO()):
            command.run(command)
        repeated = load(command.out)
    pairs = [(saved.get(identity(new.labels)), new) for new in repeated]
    changed = [(old, new) for old, new in pairs if old is None or not _same_bits(old, new)]
    if len(saved) > len(pairs):
        print(f"Not repeated: {len(saved) - len(pairs)} runs that earlier commands added to the folder.")
    if not changed:
        print(f"Identical: all {len(pairs)} runs have the same bits.")
        return 0
    print(f"Different: {len(changed)} of {len(pairs)} runs. In the first of them:")
    for difference in _what_differs(*changed[0]):
        print(f"  {difference}")
    return 1


def _same_bits(old: Run, new: Run) -> bool:
    def bits(run: Run) -> list[bytes]:
        return [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves((run.state, run.metrics))]

    return bits(old) == bits(new)


def _what_differs(old: Run | None, new: Run) -> Iterator[str]:
    if old is None:
        yield f"the folder has no run with the labels {new.labels}"
        return
    if changed_parts(old.provenance["hashes"], new.provenance["hashes"]):
        yield "the data has changed"
    yield from differences(old.provenance | {"hashes": None}, new.provenance | {"hashes": None}, "provenance")
    yield from differences(old.model, new.model, "the model")
    yield from list(differences(old.metrics, new.metrics, "metrics")) or ["the state differs, the metrics do not"]
