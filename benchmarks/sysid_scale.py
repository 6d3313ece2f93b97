"""Time and peak memory of a fit as the log grows, and of a 30-parameter arm.

    python benchmarks/sysid_scale.py DATA

Each fit runs in a process of its own, so that its peak memory is its own.
"""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tyro
from sysid_trials import run_robot

from spinfit.sysid import Identification, Log, Spec, identify, load_spec
from spinfit.sysid.logs import read_log

JOINTS = 6
LINK = """<body name="link{k}" pos="0.03 0 {above}">
  <joint name="j{k}" axis="{axis}" damping="0.5" frictionloss="0.3" armature="0.05"/>
  <inertial pos="0.01 0.01 0.1" mass="{mass}" diaginertia="0.01 0.01 0.003"/>"""


def describe(result: Identification) -> str:
    effort = result.effort
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    share = effort.simulator_seconds / effort.seconds
    return (
        f"{effort.seconds:.1f} s, {megabytes:.0f} MB, {effort.steps:,} steps, {share:.0%} in MuJoCo"
    )


def long_pendulum(data: Path, runs: int) -> str:
    """Fit one log made of ``runs`` measured runs in a row, with a pause between them."""
    spec = load_spec(data / "double-pendulum" / "spec.toml")
    files = sorted((data / "double-pendulum" / "logs").glob("*.csv"))
    parts = [read_log(files[index % len(files)], spec) for index in range(runs)]
    joined = Log(
        "long",
        np.concatenate([part.time + 13 * index for index, part in enumerate(parts)]),
        {key: np.concatenate([part.controls[key] for part in parts]) for key in spec.log.controls},
        {key: np.concatenate([part.observed[key] for part in parts]) for key in spec.log.observe},
    )
    return f"pendulum, {len(joined.time):,} rows: {describe(identify(spec, [joined]))}"


def arm_spec(folder: Path) -> Spec:
    """Write a six-joint arm with servos, and return a spec with five unknowns a joint."""
    axes, joints = ["0 0 1", "0 1 0", "0 1 0", "0 0 1", "0 1 0", "1 0 0"], range(JOINTS)
    links = (LINK.format(k=k, axis=axes[k], above=0.2, mass=3 - 0.4 * k) for k in joints)
    servos = (f'<position name="j{k}" joint="j{k}" kp="150" kv="8"/>' for k in joints)
    (folder / "arm.xml").write_text(
        '<mujoco><option timestep="0.004" integrator="implicitfast"/>'
        f"<worldbody>{''.join(links)}{'</body>' * JOINTS}</worldbody>"
        f"<actuator>{''.join(servos)}</actuator></mujoco>"
    )
    parameters = {}
    for k in joints:
        mass = 3 - 0.4 * k
        parameters |= {
            f"mass{k}": {"set": f"body.link{k}.mass", "range": [0.7 * mass, 1.3 * mass]},
            f"com{k}": {"set": f"body.link{k}.com[2]", "range": [0.06, 0.14]},
            f"damping{k}": {"set": f"joint.j{k}.damping", "range": [0.1, 2.0]},
            f"friction{k}": {"set": f"joint.j{k}.frictionloss", "range": [0.05, 1.0]},
            f"armature{k}": {"set": f"joint.j{k}.armature", "range": [0.02, 0.2]},
        }
    noise = {
        f"joint.j{k}.{part}": sd for k in joints for part, sd in (("pos", 1e-3), ("vel", 2e-2))
    }
    log = {"controls": {f"j{k}": f"u{k}" for k in joints}, "observe": {key: key for key in noise}}
    return Spec(model=folder / "arm.xml", parameters=parameters, log=log, noise=noise)


def arm(seed: int) -> str:
    """Fit ten seconds of the arm at 125 Hz, under random true parameters."""
    rng, time = np.random.default_rng(seed), np.arange(1251) / 125
    with tempfile.TemporaryDirectory() as folder:
        spec = arm_spec(Path(folder))
        controls = {
            name: np.sin(time[:, None] * rng.uniform([0.5, 2, 6], [2, 6, 12])) @ [0.8, 0.3, 0.1]
            for name in spec.log.controls
        }
        truth, log = run_robot(spec, Log("sweep", time, controls), rng)
        result = identify(spec, [log], seed=seed)
    found = list(result.parameters.values())
    held = sum(own.low <= value <= own.high for own, value in zip(found, truth, strict=True))
    errors = [own for name, own in result.held_out.items() if name.endswith("pos")]
    return (
        f"arm, {len(found)} parameters: {describe(result)}\n"
        f"  {sum(own.identified for own in found)} identified, {held} intervals hold the truth; "
        f"held-out angle error {np.mean([own.before for own in errors]):.4f} rad before, "
        f"{np.mean([own.after for own in errors]):.4f} after"
    )


def main(data: Path, /, seed: int = 0) -> None:
    """Run the three fits.

    Args:
        data: The folder that holds double-pendulum.
        seed: Of the arm's truth, motion and fit.
    """
    for job, *arguments in ((long_pendulum, data, 1), (long_pendulum, data, 10), (arm, seed)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(job, *arguments).result(), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
