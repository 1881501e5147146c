"""Each command's arguments, in a function of its name. They load no pandas, so that `--help` is quick."""

import argparse
from typing import Any

from jaxcomp.cli.flags import Models, add_model_flags
from jaxcomp.models.growing import GrowingGrid, GrowingNeuralGas, NeuralGas
from jaxcomp.models.maps import SOM, BatchSOM
from jaxcomp.models.rbf.trainings import TRAININGS
from jaxcomp.models.ring import TSPRing

MAPS = {"online": SOM, "batch": BatchSOM, "grid": GrowingGrid}
GASES = {"growing": GrowingNeuralGas, "fixed": NeuralGas}
TASK_METRICS = {"regression": ("rmse", "mae", "r2"), "classification": ("accuracy", "brier")}
HELD_OUT = 0.2


def som(parser: argparse.ArgumentParser) -> None:
    _add_prototype_flags(parser, MAPS)


def tsp(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a TSPLIB file, or a table with a point in each row")
    group = parser.add_argument_group("tour")
    group.add_argument("--first", metavar="CITY", help="where the tour begins: a name, or a number from 1")
    group.add_argument("--optimum", metavar="LENGTH", help="print the gap to this length, or to this .tour file")
    group.add_argument("--polish", type=int, default=4, metavar="N", help="polish the N best tours (default 4)")
    group.add_argument("--no-polish", dest="polish", action="store_const", const=0, help="keep the ring's own tour")
    group.add_argument("--kicks", type=int, metavar="N", help="more polish longer (default 2 a city, at least 2000)")
    group.add_argument(
        "--distance",
        type=lambda text: text.lower().replace("_", "-"),
        choices=["euclidean", "great-circle"],
        help="for a table (default: great-circle if its columns are named latitude and longitude)",
    )
    group.add_argument("--animate", action="store_true", help="also write ring.gif to --out")
    add_model_flags(parser, TSPRing)
    _add_sweep_flags(parser, cross_validation=False)
    add_table_flags(parser)


def rbf(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a table (default: a generated example)")
    parser.add_argument("--target", nargs="+", action="extend", default=[], metavar="COLUMN", help="what to predict")
    parser.add_argument("--task", choices=TASK_METRICS, type=str.lower, help="(default: by what the target holds)")
    parser.add_argument(
        "--training",
        nargs="+",
        choices=TRAININGS,
        type=lambda name: name.lower().replace("-", "_"),
        default=["gradient"],
        help="one or several (default gradient)",
    )
    parser.add_argument(
        "--held-out", type=float, metavar="SHARE", help=f"rows kept back to rank the runs (default {HELD_OUT})"
    )
    parser.add_argument("--no-scale", action="store_true", help="do not standardize the features")
    add_table_flags(parser)
    add_model_flags(parser, *TRAININGS.values(), skip=("task", "classes"))
    _add_sweep_flags(parser)


def gas(parser: argparse.ArgumentParser) -> None:
    _add_prototype_flags(parser, GASES)
    parser.add_argument("--animate", action="store_true", help="also draw the best run's training, as growth.gif")


def predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what --out named; or a saved .npz file, or a SOM_PAK .cod map")
    parser.add_argument("file", metavar="FILE", help="the new rows; columns are matched by name, if they have names")
    parser.add_argument("--clusters", type=int, metavar="K", help="groups of units (default: as in training)")
    add_table_flags(parser)


def rerun(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what --out named; it is left as it is")
    parser.add_argument("file", nargs="?", metavar="FILE", help="the data, if it has moved")


def _add_prototype_flags(parser: argparse.ArgumentParser, models: Models) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a table (default: a generated example)")
    parser.add_argument("--label", metavar="COLUMN", help="classes that label the units; training does not see them")
    parser.add_argument(
        "--model", nargs="+", choices=list(models), type=str.lower, help="default: the first that has the flags given"
    )
    parser.add_argument("--clusters", type=int, metavar="K", help="groups of units (default: found from the units)")
    parser.add_argument("--no-scale", action="store_true", help="do not divide features by their standard deviation")
    parser.add_argument("--impute", action="store_true", help="also write the features with missing values filled in")
    add_table_flags(parser)
    add_model_flags(parser, *models.values())
    _add_sweep_flags(parser)


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    """What `columns.read_file` and `columns.choose_columns` read, besides the positional `file`."""
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    group = parser.add_argument_group("columns", "Name a column in any letter case, or give its number from 1.")
    group.add_argument("--columns", **names, help="the features (default: all that can serve)")
    group.add_argument("--ignore", **names, help="columns to leave out")
    group.add_argument("--id", metavar="COLUMN", help="the column that names the rows")
    group.add_argument("--text", **names, help="columns whose numbers are categories")
    group = parser.add_argument_group("file", "Needed only where the file is ambiguous.")
    group.add_argument("--separator", metavar="MARK", help="one character, tab, or blank")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--header", choices=["yes", "no"], type=str.lower, help="whether the columns have names")
    group.add_argument("--skip", type=int, default=0, metavar="LINES", help="lines to leave out at the top")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--encoding", default="utf-8-sig", metavar="NAME", help="such as cp1252 (default UTF-8)")
    group.add_argument(
        "--missing", nargs="+", default=[], metavar="WORD", help="words that mean a missing value, besides NA"
    )


def _add_sweep_flags(parser: argparse.ArgumentParser, *, cross_validation: bool = True) -> None:
    group = parser.add_argument_group("sweep")
    group.add_argument("--seeds", type=int, default=1, metavar="N", help="runs of each setting (default 1)")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="the first seed (default 0)")
    group.add_argument("--metric", metavar="NAME", help="what ranks the runs (default: the model's first metric)")
    group.add_argument("--every", type=int, metavar="STEPS", help="record a history, and draw learning curves")
    if cross_validation:
        group.add_argument("--folds", type=int, metavar="K", help="cross-validate, then refit the best on all rows")
    group.add_argument("--out", metavar="DIR", help="keep the runs and figures here; the same command continues them")
    group.add_argument("--overwrite", action="store_true", help="replace what --out holds")
