from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--robot-data",
        type=Path,
        default=Path(__file__).parents[2] / "shared" / "data",
        help="the folder with cube-toss, double-pendulum and pushed-rod",
    )


@pytest.fixture(scope="session")
def robot_data(request):
    folder = request.config.getoption("--robot-data")
    if not folder.is_dir():
        pytest.skip("the measured robot data is not here; pass --robot-data FOLDER")
    return folder
