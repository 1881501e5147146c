"""Chooses the command, and turns a user's mistake into a line on stderr."""

import argparse
import atexit
import functools
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

COMMANDS = {
    "som": "sweep Kohonen maps of a table",
    "tsp": "find a short tour with the Kohonen ring",
    "rbf": "sweep radial basis function networks on a table",
    "gas": "sweep growing neural gases on a table",
    "predict": "apply the best saved run to new rows",
    "rerun": "repeat a saved sweep and compare the results",
}

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def parse(words: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the command's function as `run` and the command line itself as `words`."""
    parser = Parser("jaxcomp", description="Competitive learning in JAX. A flag given several values is swept.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if list(words[:1]) == [name]:  # Flags come from the models, and so wait for JAX.
            getattr(importlib.import_module("jaxcomp.cli.arguments"), name)(command)
    arguments = parser.parse_args(words or ["--help"])
    arguments.run, arguments.words = importlib.import_module(f"jaxcomp.cli.{arguments.command}").run, list(words)
    return arguments


def main(words: Sequence[str] | None = None) -> int:
    if words is None:
        os.environ["MPLBACKEND"] = "Agg"  # Figures go to files, so no display is needed.
        # Searching the libraries' objects for garbage, as they load and again at exit, is a quarter of a short command.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments = parse(sys.argv[1:] if words is None else words)
            if words is None:
                _configure_process()
            return _run(arguments) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more on exit.
        return 141
    except KeyboardInterrupt:
        return _fail("interrupted; with --out, the same command continues from here", 130)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except (ValueError, MemoryError) as error:
        return _fail(str(error) or "out of memory", 2)


def _run(arguments: argparse.Namespace) -> int | None:
    from jaxcomp.core.replaceable import replacing
    from jaxcomp.io.content import read_pipe

    with replacing({read_pipe: functools.cache(Path.read_bytes)}):
        return arguments.run(arguments)


def _configure_process() -> None:
    """Global settings, which are ours to make only when the process is."""
    import jax

    # Redirected output has the locale's encoding, which may not hold the names in a file.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxcomp")
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_compilation_cache_max_size", 2**28)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        warnings.filterwarnings("ignore", ".*persistent compilation cache")  # A read-only home only costs time.


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"jaxcomp: {message}", file=sys.stderr)


def _fail(message: str, code: int) -> int:
    print(f"jaxcomp: {' '.join(message.split())}", file=sys.stderr)
    return code
