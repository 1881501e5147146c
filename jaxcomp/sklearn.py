"""scikit-learn estimators over `fit`. Each keeps its `Run` as `run_`, for the figures, the analysis and `save`.

A parameter left at None takes the model's own default, which suits the data.
"""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

try:
    from sklearn import base
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("jaxcomp.sklearn needs scikit-learn 1.6 or newer: pip install 'jaxcomp[sklearn]'") from error

from jaxcomp import analysis
from jaxcomp.analysis.units import nearest_among, place
from jaxcomp.core.arrays import precision_of
from jaxcomp.core.pytree import declared_types, suggestion
from jaxcomp.models.maps import SOM, BatchSOM
from jaxcomp.models.rbf.trainings import TRAININGS
from jaxcomp.runs.api import fit

__all__ = ["RBFClassifier", "RBFRegressor", "SOMClassifier", "SOMClusterer", "SOMTransformer"]


class _Estimator(base.BaseEstimator):
    """Parameters other than those in `_own` are fields of the model that `training` names."""

    _models: ClassVar[dict[str, Any]]
    _own: ClassVar[tuple[str, ...]] = ("training", "options", "scale", "random_state", "n_clusters")

    def _fit(self, data: Any, **fields: Any) -> None:
        if self.training not in self._models:
            raise ValueError(f"training cannot be {self.training!r}; {suggestion(self.training, self._models)}")
        model = self._models[self.training]
        parameters = self.get_params(deep=False).items()
        fields |= {name: value for name, value in parameters if value is not None and name not in self._own}
        fields |= self.options or {}
        if unknown := sorted(fields.keys() - declared_types(model).keys()):
            raise ValueError(f"{unknown[0]} has no meaning for training={self.training!r}")
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        run = fit(model(**fields), data, seed=int(seed), scale=self.scale, progress=False)
        if run.status == "diverged":
            raise ValueError("the training diverged; try a lower rate")
        self.run_ = run

    def _checked(self, X: Any, y: Any = "no_validation", **checks: Any) -> Any:
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        return validate_data(self, X, y, ensure_all_finite=finite, **checks)

    def _new_rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "run_")
        return self._checked(X, reset=False)

    def _rows_and_labels(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return X, y


class _SOMEstimator(_Estimator):
    _models: ClassVar[dict[str, Any]] = {"online": SOM, "batch": BatchSOM}

    def __init__(
        self,
        shape: Any = None,
        *,
        training: str = "online",
        lattice: str = "rect",
        distance: Any = "euclidean",
        radius: Any = None,
        rate: Any = None,
        steps: int | None = None,
        epochs: int | None = None,
        options: dict[str, Any] | None = None,
        scale: bool = False,
        random_state: Any = 0,
    ) -> None:
        _store(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SOMTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _SOMEstimator):
    """Turns each row into the lattice coordinates of its winner. `options` holds any other field of the map.

    >>> x = np.random.default_rng(0).random((200, 5))
    >>> SOMTransformer((4, 6)).fit_transform(x).max(axis=0).tolist()
    [3.0, 5.0]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(self._checked(X))
        self._n_features_out = len(self.run_.model.shape)
        return self

    def transform(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return analysis.coordinates(self.run_, rows).astype(np.float64)

    def score(self, X: Any, y: Any = None) -> float:
        """The negated combined error, so that a search prefers maps that both fit and lie untangled."""
        rows, run = self._new_rows(X), self.run_
        with precision_of(run.internal_state):
            scores = run.internal_model.score(run.internal_state, run.encoding.x.encode(rows), run.encoding)
        return -float(scores["combined_error"])


class SOMClusterer(base.ClusterMixin, _SOMEstimator):
    """Groups the units of a map by Ward's method, and gives each row its winner's cluster.

    Without `n_clusters`, their number is the one with the best silhouette.

    >>> SOMClusterer(n_clusters=2).fit_predict([[0], [1], [9], [10], [10]]).tolist()
    [1, 1, 0, 0, 0]
    """

    def __init__(
        self,
        shape: Any = None,
        *,
        n_clusters: int | None = None,
        training: str = "online",
        lattice: str = "rect",
        distance: Any = "euclidean",
        radius: Any = None,
        rate: Any = None,
        steps: int | None = None,
        epochs: int | None = None,
        options: dict[str, Any] | None = None,
        scale: bool = False,
        random_state: Any = 0,
    ) -> None:
        _store(self, locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._checked(X)
        self._fit(rows)
        self.unit_clusters_ = analysis.clusters(self.run_, self.n_clusters)
        self.labels_ = self._clusters_of(rows)
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self._clusters_of(rows)

    def _clusters_of(self, rows: np.ndarray) -> np.ndarray:
        """A row with no value at all is in cluster -1, which is scikit-learn's mark for none."""
        units = self.run_.predict(rows)
        return np.where(np.ma.getmaskarray(units), -1, self.unit_clusters_[units])


class SOMClassifier(base.ClassifierMixin, _SOMEstimator):
    """Labels each unit by the rows that it wins, and gives a row the class of the nearest labelled unit.

    Rows with the label -1 shape the map but label no unit, unless -1 is one of only two classes.

    >>> SOMClassifier().fit([[0], [1], [9], [10]], ["a", "a", "b", "b"]).predict([[2], [8]]).tolist()
    ['a', 'b']
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._rows_and_labels(X, y)
        if len(self.classes_) > 2 and -1 in self.classes_.tolist():
            self.classes_, y = self.classes_[self.classes_ != -1], np.where(y == -1, np.array(None), y)
        self._fit((X, y))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of each class among the rows of the nearest labelled unit."""
        rows, shares = self._new_rows(X), analysis.class_shares(self.run_)
        placed = place(self.run_, rows)
        placed.winners()  # Refuses a row with no value at all.
        return shares[nearest_among(self.run_, placed, shares.any(axis=1))].astype(np.float64)

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class _RBFEstimator(_Estimator):
    _models: ClassVar[dict[str, Any]] = TRAININGS

    def __init__(
        self,
        centers: Any = None,
        *,
        training: str = "hybrid",
        basis: str = "gaussian",
        distance: Any = "euclidean",
        width_scale: float | None = None,
        ridge: float | None = None,
        optimizer: Any = None,
        steps: int | None = None,
        options: dict[str, Any] | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        _store(self, locals())


class RBFRegressor(base.MultiOutputMixin, base.RegressorMixin, _RBFEstimator):
    """An RBF network for one or several targets. `options` holds any other field of the training's model.

    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> RBFRegressor(10).fit(x, np.sin(x[:, 0])).predict([[1.5708]]).round(2).tolist()
    [1.0]
    """

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(self._checked(X, y, multi_output=True, y_numeric=True))
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self.run_.predict(rows)


class RBFClassifier(base.ClassifierMixin, _RBFEstimator):
    """An RBF network with an output for each class. `options` holds any other field of the training's model.

    >>> xor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> RBFClassifier().fit(xor, ["same", "differ", "differ", "same"]).predict([[1, 0]]).tolist()
    ['differ']
    """

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(self._rows_and_labels(X, y), task="classification")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self.run_.probabilities(rows)

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


def _store(estimator: _Estimator, arguments: dict[str, Any]) -> None:
    """scikit-learn asks that `__init__` keep each argument, unchanged, under its own name."""
    for name in arguments.keys() - {"self"}:
        setattr(estimator, name, arguments[name])
