import pytest

from earthrecord.verifier import MakeOptions, make_task
from support.suites import QUIET


@pytest.fixture
def dataset_dir(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def make(dataset_dir, tmp_path):
    def make(layout, to="task", **options):
        return make_task(layout, dataset_dir, tmp_path / to, MakeOptions(**options), QUIET)

    return make
