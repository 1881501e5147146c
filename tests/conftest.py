import os
import sys
from pathlib import Path
from unittest import mock

import hypothesis
import jax
import pytest

from jaxcomp.core import device

os.environ["MPLBACKEND"] = "Agg"
hypothesis.settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, with tsp/, tables/ and images/."""
    folder = os.environ.get("JAXCOMP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs public data: set JAXCOMP_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Commands that the tests start keep their compiled code out of the user's cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def quick_compiler():
    """Halves the time to compile, for tests of many small programs whose speed and last bits do not matter."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(params=["cpu", "gpu"])
def platform(request):
    """Runs a test with the code for a CPU, and with that for an accelerator. Without a card, the CPU runs both."""
    real = jax.devices(request.param if jax.default_backend() == "gpu" else "cpu")[0]
    jax.clear_caches()  # JAX keeps traces by the real device.
    with jax.default_device(real), mock.patch.object(device, "platform", return_value=request.param):
        yield request.param
    jax.clear_caches()


@pytest.fixture
def compilations():
    """A list that gains the name of each function that is compiled."""
    names = []

    def note(event, duration, fun_name=None, **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    jax.jit(lambda: 0)()
    assert names, "JAX no longer reports its compilations under this name"
    names.clear()
    yield names
    jax.monitoring.unregister_event_duration_listener(note)


@pytest.fixture
def command(capsys):
    """Runs the command line in this process: `code, out, err = command("som", path, "--seeds", 2)`."""
    from jaxcomp.cli.main import main

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run
