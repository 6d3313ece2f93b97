"""Calibrate a simulator of your own, written in NumPy, in place of a MuJoCo model.

    python examples/my_simulator.py

A spec file can name it too: ``simulator = "my_simulator.py:Flywheel"``.
"""

from types import MappingProxyType

import numpy as np

import spinfit
from spinfit.sysid import Log
from spinfit.sysid.logs import read_controls


class Flywheel:
    """A wheel that a motor drives against viscous and air drag. Each array has one row a copy."""

    timestep = 0.02
    controls = ("torque",)
    start = MappingProxyType({"speed": 0.0})
    units = MappingProxyType({"speed": "rad/s"})

    def step(
        self, parameters: dict[str, np.ndarray], state: dict[str, np.ndarray], controls: np.ndarray
    ) -> dict[str, np.ndarray]:
        """``parameters`` are ``(n,)``, the state is ``(n, 1)`` and the controls are ``(n, 1)``."""
        speed, torque = state["speed"][:, 0], controls[:, 0]
        drag = parameters["viscous"] * speed + parameters["air"] * speed * np.abs(speed)
        return {"speed": (speed + self.timestep * (torque - drag) / parameters["inertia"])[:, None]}


SPEC = spinfit.Spec(
    simulator=Flywheel,
    parameters={
        "inertia": {"range": (0.01, 0.1), "scale": "log"},
        "viscous": {"range": (0.0, 0.05)},
        "air": {"range": (0.0, 0.005)},
    },
    log={"controls": {"torque": "torque"}, "observe": {"speed": "speed"}},
    noise={"speed": 0.1},
    experiment={"duration": 3, "rate": 50, "controls": {"torque": {"range": (-1, 1)}}},
)
TRUTH = {"inertia": 0.03, "viscous": 0.012, "air": 0.002}


def run_on_the_robot(plan: Log) -> Log:
    """Stand in for hardware: the same wheel with the true values, and a noisy sensor."""
    wheel, truth = Flywheel(), {name: np.array([value]) for name, value in TRUTH.items()}
    state, speeds = {"speed": np.zeros((1, 1))}, []
    for torque in plan.controls["torque"]:
        speeds.append(state["speed"][0, 0])
        state = wheel.step(truth, state, np.array([[torque]]))
    measured = speeds + np.random.default_rng(0).normal(0, 0.1, len(speeds))
    return Log("flywheel", plan.time, plan.controls, {"speed": measured})


def main() -> None:
    plan = spinfit.design(SPEC)
    log = run_on_the_robot(read_controls(plan.path / "controls.csv", SPEC))
    fit = spinfit.identify(SPEC, log)
    for name, found in fit.read_json("result.json")["parameters"].items():
        print(f"{name}: {found['low']:.5f} to {found['high']:.5f}, truly {TRUTH[name]}")
    print(fit.path / "report.html")


if __name__ == "__main__":
    main()
