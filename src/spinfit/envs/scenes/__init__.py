"""The ASID tasks. A new one is a file with a :class:`Task`, and a line in ``TASKS``."""

from spinfit.envs.scenes.distractors import DISTRACTORS
from spinfit.envs.scenes.laptop import LAPTOP
from spinfit.envs.scenes.patches import PATCHES
from spinfit.envs.scenes.rod import ROD
from spinfit.envs.scenes.shuffleboard import SHUFFLEBOARD
from spinfit.envs.scenes.sphere import SPHERE
from spinfit.envs.scenes.task import Task
from spinfit.errors import check_name

TASKS = {
    "rod": ROD,
    "shuffleboard": SHUFFLEBOARD,
    "sphere": SPHERE,
    "patches": PATCHES,
    "laptop": LAPTOP,
    "distractors": DISTRACTORS,
}


def get_task(name: str) -> Task:
    """Return a task by name."""
    check_name("task", name, TASKS)
    return TASKS[name]
