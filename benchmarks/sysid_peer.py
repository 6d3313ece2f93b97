"""MuJoCo's own toolbox on the same logs, with everything that helps it. Needs ``mujoco[sysid]``.

It gets the same ranges and scales, held controls, residuals on SO(3) in sensible units, a robust
loss, finite differences long enough to stride over contact jitter, and restarts from random
points. For the rod, the start pose is fitted too and the centre of mass is made editable.
"""

import contextlib
import io
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from absl import logging
from mujoco import sysid
from scipy.optimize import OptimizeResult
from scipy.spatial.transform import Rotation
from sysid_trials import Outcome

from spinfit.sim.fields import load_model, resolve
from spinfit.sysid import Log, Spec
from spinfit.sysid.system import System

logging.set_verbosity(logging.ERROR)

ROD_RESTARTS = 6
STEPS = (0.03, 0.01, 0.003)  # finite differences, as fractions of a range, from coarse to fine
START_SPREAD = np.array([0.006, 0.006, 0.03])  # three times the rod's sensor noise


class Peer:
    """Stretches of logs as the toolbox wants them, with parameters searched from 1 to 2."""

    def __init__(self, spec: Spec, stretches: Sequence[tuple[Log, slice]], fit_start: bool) -> None:
        assert spec.model is not None
        self.spec, self.system = spec, System(spec)
        source, self.model = load_model(spec.model)
        for body in source.bodies[1:]:
            body.simple = False
        if not self.model.nu:
            source.add_actuator(target=source.joints[0].name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        self.size = len(spec.parameters) + 3 * fit_start
        self.parameters = sysid.ParameterDict()
        self.parameters.add(sysid.Parameter("x", *(np.full(self.size, x) for x in (1.5, 1, 2))))
        names = [str(index) for index in range(len(stretches))]
        parts = zip(*(self._stretch(source.compile(), *own) for own in stretches), strict=True)
        sequences = sysid.ModelSequences("m", source, names, *parts, allow_missing_sensors=True)
        self.residual = sysid.build_residual_fn(
            models_sequences=[sequences],
            build_model=self._build,
            modify_residual=self._compare,
            custom_rollout=self._from_fitted_start if fit_start else None,
            resample_true=False,
            n_threads=2,
        )
        self._built: dict[bytes, mujoco.MjModel] = {}

    def values(self, x: np.ndarray) -> np.ndarray:
        return self.system.space.from_unit(x[: len(self.spec.parameters)] - 1)

    def solve(self, x: np.ndarray, scale: float, stop: Callable[[], bool]) -> OptimizeResult:
        """Descend from ``x``. Residuals beyond ``scale`` count in proportion, not squared."""
        for step in STEPS:
            self.parameters.update_from_vector(x)
            with contextlib.redirect_stdout(io.StringIO()):
                _, result = sysid.optimize(
                    self.parameters, self.residual, "scipy_parallel_fd", max_iters=25,
                    diff_step=step / 1.5, loss="soft_l1", f_scale=scale, ftol=1e-3,
                )  # fmt: skip
            x = result.x
            if stop():
                break
        return result

    def _stretch(self, model: mujoco.MjModel, log: Log, rows: slice) -> tuple[Any, Any, Any]:
        clock = log.time[rows] - log.time[rows][0]
        measured = np.column_stack([log.observed[name][rows] for name in self.spec.log.observe])
        grid = np.arange(round(clock[-1] / model.opt.timestep) + 1) * model.opt.timestep
        held = np.searchsorted(clock, grid + model.opt.timestep / 2) - 1
        columns = [values[rows][held] for values in log.controls.values()] or [0 * grid]
        qpos, qvel = model.qpos0.copy(), np.zeros(model.nv)
        if model.jnt_type[0] == int(mujoco.mjtJoint.mjJNT_FREE):
            qpos[:7] = measured[0, [0, 1, 2, 6, 3, 4, 5]]
            if measured.shape[1] > 7:
                qvel[:] = measured[0, 7:]
            else:
                yaw = Rotation.from_quat(measured[0, 3:]).as_rotvec()[2]
                qpos[2:7] = model.qpos0[2], np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        else:
            qpos, qvel = measured[0, :2], measured[0, 2:]
        return (
            sysid.create_initial_state(model, qpos, qvel),
            sysid.TimeSeries(grid, np.column_stack(columns)),
            sysid.TimeSeries(clock, measured, {}),
        )

    def _build(self, parameters: sysid.ParameterDict, source: mujoco.MjSpec) -> mujoco.MjModel:
        """The toolbox asks again for every stretch, so models are kept."""
        x = parameters.as_vector()
        if x.tobytes() not in self._built:
            model = self._built[x.tobytes()] = source.compile()
            for own, value in zip(self.spec.parameters.values(), self.values(x), strict=True):
                for field in resolve(model, own.set[0]):
                    owner = model.opt if field.kind == "option" else model
                    getattr(owner, field.array.removeprefix("opt.")).flat[list(field.entries)] = (
                        value
                    )
            mujoco.mj_setConst(model, mujoco.MjData(model))
        return self._built[x.tobytes()]

    def _from_fitted_start(
        self, initial_states: list[np.ndarray], param_dicts: list[sysid.ParameterDict], **rest: Any
    ) -> Any:
        states = np.array(initial_states)
        for state, parameters in zip(states, param_dicts, strict=True):
            *shift, turn = (2 * parameters.as_vector()[-3:] - 3) * START_SPREAD
            state[1:3] += shift
            mujoco.mju_quatIntegrate(state[4:8], np.array([0.0, 0.0, turn]), 1.0)
        return sysid.sysid_rollout(initial_states=states, **rest)

    def _compare(self, _: Any, __: Any, log: Any, model: Any, ___: Any, state: np.ndarray) -> Any:
        """Only what the benchmark scores is compared: poses, or joint angles."""
        rows = np.clip(np.rint(log.times[1:] / model.opt.timestep).astype(int), 1, len(state)) - 1
        qpos, measured = state[rows, 1:], log.data[1:]
        if model.nq == 2:
            return (qpos[:, :2] - measured[:, :2]).ravel(), log, log
        turn = (
            Rotation.from_quat(qpos[:, [4, 5, 6, 3]]) * Rotation.from_quat(measured[:, 3:7]).inv()
        )
        metres, radians = list(self.spec.noise.values()) or (0.014, 0.33)  # the cube's targets
        errors = np.column_stack(
            [(qpos[:, :3] - measured[:, :3]) / metres, turn.as_rotvec() / radians]
        )
        return errors.ravel(), log, log


def fit_measured(
    spec: Spec, logs: Sequence[Log], seconds: float, window: int | None
) -> dict[str, float]:
    """Return the best fit of restarts from the model's values and then from random points."""
    stretches = [
        (log, slice(first, first + (window or len(log.time)) + 1))
        for log in logs
        for first in (range(0, len(log.time) - window, window) if window else [0])
    ]
    peer, rng, end = Peer(spec, stretches, False), np.random.default_rng(0), time.time() + seconds
    x, results = 1 + np.clip(peer.system.space.to_unit(peer.system.nominal), 0.02, 0.98), []
    while time.time() < end:
        results.append(peer.solve(x, 1.0 if window else 0.3, lambda: time.time() > end))
        x = rng.uniform(1.1, 1.9, peer.size)
    best = min(results, key=lambda own: own.cost)
    print(f"  mujoco.sysid made {len(results)} starts")
    return dict(zip(spec.parameters, peer.values(best.x).tolist(), strict=True))


def fit_rod(spec: Spec, truth: np.ndarray, log: Log) -> Outcome:
    """Return the best of several starts on one log, with the toolbox's own 95% intervals."""
    started, peer = time.perf_counter(), Peer(spec, [(log, slice(None))], True)
    starts = itertools.product((1.25, 1.75), np.linspace(1.17, 1.83, ROD_RESTARTS // 2))
    results = [peer.solve(np.array([*x, 1.5, 1.5, 1.5]), 3.0, lambda: False) for x in starts]
    best = min(results, key=lambda own: own.cost)
    half = sysid.calculate_intervals([best.fun], best.jac)[1]
    ends = (peer.values(best.x + sign * half) for sign in (0, -1, 1))
    return Outcome(truth, *ends, time.perf_counter() - started)
