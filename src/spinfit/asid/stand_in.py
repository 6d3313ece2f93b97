"""The stand-in for reality, as the pipeline sees it and as whoever scores the pipeline does."""

import pickle
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np

from spinfit.asid.system import RealSystem
from spinfit.asid.world import Episode
from spinfit.envs.scenes import get_task
from spinfit.errors import SpinfitError

_SERVE = "import sys; from spinfit.asid.world import serve; serve(sys.argv[1])"


class StandIn(AbstractContextManager["StandIn"]):
    """A task on a simulated FR3 in another process. Use it in a ``with`` block.

    Hand the pipeline :meth:`robot` and nothing else. The hidden parameters exist only in the other
    process, which gives them out against a key that a robot does not hold.
    """

    def __init__(self, task: str) -> None:
        get_task(task)
        self._line = _Line(task)
        self._key = self._line.receive()

    def begin(self, *seed: int) -> None:
        """Start a trial, whose hidden parameters, start poses and noise follow from ``seed``."""
        self._line.call("begin", seed, key=self._key)

    def robot(self, acting: bool = False) -> RealSystem:
        """Return the robot, set up for exploring or for the task's skill."""
        return _Robot(self._line, acting)

    def truth(self, acting: bool = False) -> dict[str, float]:
        """Return the unknowns while exploring or, after any drift, while acting."""
        truth: dict[str, float] = self._line.call("truth", acting, key=self._key)
        return truth

    def episode(self) -> Episode:
        """Return what truly happened since the robot's last reset."""
        episode: Episode = self._line.call("episode", key=self._key)
        return episode

    def __exit__(self, *_: object) -> None:
        self._line.close()


class _Line:
    def __init__(self, task: str) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, task],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def call(self, name: str, *arguments: Any, key: str | None = None) -> Any:
        # If the process has gone, reading its reply says so.
        with suppress(BrokenPipeError):
            pickle.dump((name, arguments, key), self._process.stdin)
            self._process.stdin.flush()
        return self.receive()

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._process.stdout)
        except EOFError:
            raise SpinfitError("the simulated robot's process has ended.") from None
        if isinstance(reply, SpinfitError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.communicate()


class _Robot:
    def __init__(self, line: _Line, acting: bool) -> None:
        self._line, self._acting = line, acting

    def reset(self) -> None:
        self._line.call("reset", self._acting)

    def step(self, controls: np.ndarray) -> None:
        self._line.call("step", controls.tolist())

    def observe(self) -> dict[str, np.ndarray]:
        return {name: np.array(value) for name, value in self._line.call("observe").items()}
