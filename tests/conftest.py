import os

# The matrices here are small, so extra threads only wait on each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import bareface
from bareface.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def simulator():
    return bareface.load_simulator()


@pytest.fixture(scope="session")
def shared():
    """The folder of public training material and test sets, if it lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public training material and test sets are not beside the checkout")
    return folder


@pytest.fixture
def command():
    def run(*words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
