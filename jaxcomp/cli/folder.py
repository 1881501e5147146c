"""The folder that `--out` names: what a command writes there, and what `predict` and `rerun` read back."""

import contextlib
import filecmp
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxcomp.runs.archive import atomic_file
from jaxcomp.runs.loading import RECORD_FILE, RESULTS_FILE, load, with_clusters_of
from jaxcomp.runs.results import Sweep
from jaxcomp.runs.run import Run

REFITTED_FILE = "best.npz"

_DRAFTS = ".jaxcomp-drafts"
_REPLACING_FILE, _EXTENDING_FILE = "run.new.npz", "run.more.npz"


class Folder:
    """A command writes drafts, which take the place of the folder's results only once all of them are whole.

    It replaces only files that an earlier command recorded as its own, unless told to overwrite, and never an input.
    """

    def __init__(self, path: str | os.PathLike, overwrite: bool = False, inputs: Iterable[str] = ()) -> None:
        self.root, self.overwrite = Path(path), overwrite
        if self.root.exists() and not self.root.is_dir():
            raise ValueError(f"{self.root} is a file, and the results need a folder")
        self.inputs = [name for name in inputs if os.path.exists(name)]
        self.record = self._read_record()
        self._written: list[str] = []

    def check(self, names: Iterable[str]) -> None:
        """Refuse unless files of these names may be written, and the earlier results removed."""
        own = [RESULTS_FILE, RECORD_FILE, *self._recorded_files()]
        for path in filter(Path.exists, (self.root / name for name in (*names, *own))):
            if any(map(path.samefile, self.inputs)):
                raise ValueError(
                    f"{path} is read by this command, and the results would replace it; choose another --out"
                )
            if path.is_dir():
                raise ValueError(f"{path} is a folder, where a result would go; move it, or choose another --out")
            if path.name not in own and not self.overwrite:
                raise ValueError(f"{path} is not a result of jaxcomp; move it, choose another --out, or --overwrite")

    @property
    def checkpoint(self) -> Path:
        """Where the sweep keeps its progress. It leaves earlier results alone until the command has succeeded."""
        name = _REPLACING_FILE if self.overwrite else _EXTENDING_FILE if self.record else RESULTS_FILE
        return self.root / name

    @contextlib.contextmanager
    def renewed(self, words: list[str], **notes: Any) -> Iterator[None]:
        """The body sweeps into `checkpoint` and writes to `path`. If it succeeds, those become the folder's results."""
        results, checkpoint, drafts = self.root / RESULTS_FILE, self.checkpoint, self.root / _DRAFTS
        extends = checkpoint.name == _EXTENDING_FILE and results.exists()
        if extends and not (checkpoint.exists() and checkpoint.stat().st_mtime >= results.stat().st_mtime):
            with results.open("rb") as old, atomic_file(checkpoint) as copy:
                shutil.copyfileobj(old, copy)
        try:
            yield
            self.check(self._written)
            self._swap({"words": words, "cwd": os.path.relpath(Path.cwd(), self.root.resolve()), **notes})
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
            if extends and checkpoint.exists() and filecmp.cmp(checkpoint, results, shallow=False):
                checkpoint.unlink()

    def path(self, name: str) -> Path:
        """Where to write a file of results."""
        self._written.append(name)
        (self.root / _DRAFTS).mkdir(exist_ok=True)
        return self.root / _DRAFTS / name

    def figure(self, name: str, axes: Any) -> None:
        """Save and close the figure of some axes, or of an array of them."""
        import matplotlib.pyplot as plt

        figure = np.ravel(axes)[0].get_figure(root=True)
        figure.savefig(self.path(name), dpi=120, pil_kwargs={"compress_level": 1})
        plt.close(figure)

    def _swap(self, record: dict[str, Any]) -> None:
        checkpoint, stale = self.checkpoint, sorted(set(self._recorded_files()) - set(self._written))
        # Until the end, the record claims both the old files and the new, in case the process is killed.
        self._write_record(record | {"files": self._written + stale})
        checkpoint.replace(self.root / RESULTS_FILE)
        for name in self._written:
            (self.root / _DRAFTS / name).replace(self.root / name)
        for name in (*stale, _EXTENDING_FILE):
            (self.root / name).unlink(missing_ok=True)
        self._write_record(record | {"files": self._written})

    def _recorded_files(self) -> list[str]:
        return [Path(name).name for name in self.record.get("files", ())]

    def _read_record(self) -> dict[str, Any]:
        path = self.root / RECORD_FILE
        if not path.exists():
            return {}
        try:
            record = json.loads(path.read_bytes())
            if all(isinstance(item, str) for item in (*record["words"], *record["files"], record["cwd"])):
                return record
        except (ValueError, KeyError, TypeError):
            pass
        raise ValueError(f"{path} was not written by jaxcomp, or is damaged")

    def _write_record(self, record: dict[str, Any]) -> None:
        self.record = record
        with atomic_file(self.root / RECORD_FILE) as file:
            file.write(json.dumps(record, indent=2).encode())


def chosen_run(path: str | os.PathLike) -> Run:
    """The run that a command reported as its best, or the best in a file saved from Python."""
    record = Folder(path).record if os.path.isdir(path) else {}
    if REFITTED_FILE in record.get("files", ()):
        return with_clusters_of(path, load(Path(path, REFITTED_FILE)))
    saved = load(path)
    return saved.best(record.get("metric")) if isinstance(saved, Sweep) else saved
