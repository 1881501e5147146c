"""optax optimizers as pytrees, so that their numbers can be swept."""

__lazy_modules__ = ["optax"]

import inspect
import re
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from jaxcomp.core.arrays import float_dtype
from jaxcomp.core.pytree import is_array, known_numbers, param, pytree, suggestion
from jaxcomp.core.schedules import counts_steps, evaluate

# A saved file names its optimizer, and may reach no other attribute of optax.
OPTIMIZERS = (
    *("adabelief", "adadelta", "adafactor", "adagrad", "adam", "adamax", "adamaxw", "adamw", "adan", "amsgrad"),
    *("fromage", "lamb", "lars", "lbfgs", "lion", "nadam", "nadamw", "noisy_sgd", "novograd", "optimistic_adam_v2"),
    *("optimistic_gradient_descent", "polyak_sgd", "radam", "rmsprop", "rprop", "sgd", "sign_sgd", "sm3", "yogi"),
)
_COUNTS = re.compile("^(key|seed)$|_(steps|period|schedule)$")  # Whole numbers that optax does not declare as such.


@pytree
class Optimizer:
    """An optax factory with its arguments. Make one with `optimizer`."""

    factory: str | Callable[..., Any] = param(help="an optax optimizer's name, or a function", choices=OPTIMIZERS)
    numbers: dict[str, Any] = param(help="the arguments that can be swept: floats and schedules")
    fixed: tuple[tuple[str, Any], ...] = param((), "the other arguments", static=True)

    def at(self, progress: Array) -> Any:
        """The optax transformation, with every schedule evaluated at `progress`."""
        function, arguments = _function(self.factory), dict(self.fixed)
        parameters = inspect.signature(function).parameters
        functions = {name: value for name, value in self.fixed if _takes_progress(value, name, parameters.get(name))}
        arguments |= {name: evaluate(value, progress) for name, value in (self.numbers | functions).items()}
        if getattr(parameters.get("eps_root"), "default", None) == 0:
            # Too small to change an update, but a gradient through training would meet the infinite slope of sqrt(0).
            arguments.setdefault("eps_root", float(np.finfo(float_dtype()).tiny))
        return function(**arguments)

    @property
    def searches(self) -> bool:
        """Whether it makes a line search, and so keeps the last gradient that the search found."""
        if self._is_plain:
            return self.factory == "lbfgs"
        state = jax.eval_shape(lambda optimizer: optimizer.at(jnp.zeros(())).init(jnp.zeros((2, 2))), self)
        return any(gradient is not None for _, gradient in optax.tree.get_all_with_path(state, "grad"))

    def require_usable(self, parameters: Any) -> None:
        """Trace one update of such parameters, so that what optax cannot do here is refused by name."""
        if self._is_plain:
            return

        def update(optimizer: Optimizer, parameters: Any) -> Any:
            transformation, extras = optax.with_extra_args_support(optimizer.at(jnp.zeros(()))), {"value": jnp.ones(())}
            if self.searches:
                extras |= {"grad": parameters, "value_fn": optax.tree.sum}
            return transformation.update(parameters, transformation.init(parameters), parameters, **extras)

        try:
            jax.eval_shape(update, self, parameters)
        except (AttributeError, TypeError, ValueError) as error:
            name, cause = getattr(self.factory, "__name__", self.factory), str(error).partition("\n")[0]
            raise ValueError(
                f"the optimizer {name} cannot train this model: {cause}. It must take plain parameters and traced "
                "numbers, and a line search must store its gradient"
            ) from error

    @property
    def _is_plain(self) -> bool:
        return isinstance(self.factory, str) and not self.fixed


def optimizer(factory: str | Callable[..., Any], **kwargs: Any) -> Optimizer:
    """Any optax optimizer as a pytree, whose numbers and schedules can be swept without compiling again.

    Args:
        factory: `optax.adam`, its name `"adam"`, or a function of your own that returns a transformation.
        **kwargs: The factory's arguments. Any float may be a schedule: ours or a function, of the progress from 0
            to 1, or one of optax's, of the step.

    >>> import optax
    >>> from jaxcomp import Exponential
    >>> optimizer(optax.adam, learning_rate=Exponential(0.1, 0.001), b1=0.8).factory
    'adam'
    """
    if isinstance(factory, str) and factory not in OPTIMIZERS:
        raise ValueError(f"unknown optimizer {factory!r}; {suggestion(factory, OPTIMIZERS)}")
    if not isinstance(factory, str) and not callable(factory):
        raise ValueError("pass the optimizer's factory and its arguments: optimizer(optax.adam, learning_rate=0.01)")
    factory = next((name for name in OPTIMIZERS if getattr(optax, name, None) is factory), factory)
    signature = inspect.signature(_function(factory))
    try:
        signature.bind(**kwargs)
    except TypeError as error:
        raise ValueError(f"optimizer {getattr(factory, '__name__', factory)}: {error}") from None
    rate = kwargs.get("learning_rate")
    if not all(number >= 0 for number in known_numbers(rate)):
        raise ValueError(f"learning_rate must be at least 0, got {rate}")
    numbers, fixed = {}, {}
    for name, value in kwargs.items():
        if _is_number(value, signature.parameters.get(name)):
            numbers[name] = float(value) if isinstance(value, Real) else value
        else:
            fixed[name] = value
    return Optimizer(factory, numbers, tuple(sorted(fixed.items())))


def _function(factory: str | Callable[..., Any]) -> Callable[..., Any]:
    return getattr(optax, factory) if isinstance(factory, str) else factory


def _takes_progress(value: Any, name: str, parameter: inspect.Parameter | None) -> bool:
    """Whether this is a function in place of a number. optax evaluates its own schedules, and a mask is none."""
    is_numeric = name == "learning_rate" or type(getattr(parameter, "default", None)) is float
    return is_numeric and callable(value) and not counts_steps(value)


def _is_number(value: Any, parameter: inspect.Parameter | None) -> bool:
    """Whether an argument can be traced: `learning_rate=1` can, `memory_size=10` cannot."""
    if isinstance(value, Integral):
        counts = parameter is not None and (
            type(parameter.default) is int or parameter.annotation in (int, "int") or _COUNTS.search(parameter.name)
        )
        return not counts and not isinstance(value, bool)
    is_schedule = callable(value) and hasattr(value, "__dataclass_fields__")
    return isinstance(value, Real) or is_array(value) or is_schedule
