import os
import sys

import pytest

from newsjax.common.simulator import demo
from tests.tiny import USERS

# Tiny models spend their time compiling, and optimised code would not win it back.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # tests share a GPU with their subprocesses
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")


def pytest_make_parametrize_id(val):
    """Compressed bytes hold the time of day, and parallel workers must agree on every test's name."""
    return "bytes" if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["NEWSJAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def forget_compiled_code():
    """Each executable holds memory maps, and Linux allows a process 65,530."""
    yield
    if "jax" in sys.modules:
        sys.modules["jax"].clear_caches()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A small synthetic log, as a user's own tables."""
    folder = tmp_path_factory.mktemp("site")
    demo.write(folder, USERS, seed=0)
    return folder
