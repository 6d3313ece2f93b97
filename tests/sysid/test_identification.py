from dataclasses import replace

import numpy as np
import pytest

from spinfit.errors import SpinfitError
from spinfit.sysid import Log, Spec, identify

TRUTH = {"mass": 1.3, "damping": 0.12}


def kinds(result):
    return [own.kind for own in result.findings]


def rows_of(log, rows):
    pick = lambda columns: {name: values[rows] for name, values in columns.items()}  # noqa: E731
    return Log(log.name, log.time[rows], pick(log.controls), pick(log.observed))


def width(result, name):
    return result.parameters[name].high - result.parameters[name].low


@pytest.fixture(scope="module")
def plain(pendulum, swing):
    return identify(pendulum.spec(), [swing()])


def test_parameters_and_unstated_noise_are_recovered(plain, assert_recovers):
    assert_recovers(plain, share=0.01, **TRUTH)
    assert plain.noise == pytest.approx({"joint.hinge.pos": 0.01, "joint.hinge.vel": 0.05}, rel=0.3)
    assert "mismatch" not in kinds(plain)


def test_held_out_error_falls_to_the_noise(plain):
    error = plain.held_out["joint.hinge.pos"]
    assert error.before > 0.05
    assert error.after == pytest.approx(0.01, rel=0.4)
    curve = plain.curves[0]
    assert curve.held_out.mean() == pytest.approx(0.2, abs=0.02)
    assert np.std(curve.after - curve.measured) < 0.012 < np.std(curve.before - curve.measured)


@pytest.mark.parametrize("search", ["cem", "reps"])
def test_every_search_finds_the_same_optimum(pendulum, swing, plain, search):
    result = identify(pendulum.spec(), [swing()], search=search)
    assert result.values == pytest.approx(plain.values, rel=2e-3)


def test_intervals_hold_the_truth_and_are_not_padded(pendulum, swing):
    spec, rng, scores = pendulum.spec(), np.random.default_rng(0), []
    for seed in range(80):
        truth = {"mass": rng.uniform(0.6, 1.9), "damping": rng.uniform(0.03, 0.4)}
        log = swing(1.0, seed, angle=rng.uniform(-0.3, 0.3), **truth)
        for name, found in identify(spec, [log], effort=0.1).parameters.items():
            scores.append(2 * (found.estimate - truth[name]) / (found.high - found.low))
    assert np.mean(np.abs(scores) <= 1) >= 0.9
    assert np.sqrt(np.mean(np.square(scores))) > 1 / 3


def test_held_out_error_stays_at_the_noise_where_only_a_product_is_known(pendulum, swing):
    parameters = {
        "gain": {"set": "actuator.motor.gain", "range": [0.5, 2]},
        "gear": {"set": "actuator.motor.gear", "range": [0.4, 2]},
    }
    spec = pendulum.spec(model=TRUTH, parameters=parameters)
    result = identify(spec, [swing(noise=0.001, gear=0.6)])
    assert result.held_out["joint.hinge.pos"].after < 0.0015


@pytest.mark.parametrize(("gain", "gear"), [(0.56, 1.8), (1.8, 0.56)])
def test_the_intervals_of_a_product_reach_along_all_of_it(pendulum, swing, gain, gear):
    parameters = {
        "gain": {"set": "actuator.motor.gain", "range": [0.5, 2]},
        "gear": {"set": "actuator.motor.gear", "range": [0.4, 2]},
    }
    spec = pendulum.spec(model=TRUTH, parameters=parameters)
    found = identify(spec, [swing(1.0, gear=gain * gear)]).parameters
    assert found["gain"].low < gain < found["gain"].high
    assert 0.4 < found["gear"].low < gear < found["gear"].high


def test_a_noiseless_log_gives_the_exact_values(pendulum, swing):
    result = identify(pendulum.spec(), [swing(noise=0.0)])
    assert result.values == pytest.approx(TRUTH, rel=1e-4)
    assert all(own.low <= TRUTH[name] <= own.high for name, own in result.parameters.items())
    assert "mismatch" not in kinds(result)


def test_outliers_do_not_drag_the_fit(pendulum, swing, assert_recovers):
    log, rng = swing(), np.random.default_rng(1)
    for values in log.observed.values():
        values[[0, *rng.choice(100, 9)]] += rng.choice([-1, 1], 10) * rng.uniform(0.3, 30, 10)
        values[60:66] += 1.0
    result = identify(pendulum.spec(), [log])
    assert_recovers(result, share=0.01, **TRUTH)
    assert "mismatch" not in kinds(result)
    assert any("Outliers" in own.message for own in result.findings)


@pytest.mark.parametrize("seconds", [1.5, 6.0])
def test_an_unseen_start_velocity_is_estimated(pendulum, swing, assert_recovers, seconds):
    log = swing(seconds, angle=0.8, speed=-4.0)
    log = replace(log, observed={"joint.hinge.pos": log.observed["joint.hinge.pos"]})
    result = identify(pendulum.spec(observe={"joint.hinge.pos": "q"}), [log])
    assert_recovers(result, share=0.02, **TRUTH)


@pytest.mark.parametrize(
    ("channel", "read", "noise"),
    [
        ("site.tip.pos", lambda data: data.site_xpos[0], 0.003),
        ("sensor.imu", lambda data: data.sensordata, 0.1),
    ],
)
def test_the_start_is_found_through_sites_and_sensors(
    pendulum, swing, assert_recovers, channel, read, noise
):
    def start(data):
        data.qpos = 0.6

    controls = swing().controls
    time, rows = pendulum.run(controls["motor"], read, start=start, **TRUTH)
    rows += noise * np.random.default_rng(0).normal(size=rows.shape)
    spec = pendulum.spec(observe={channel: ["a", "b", "c"]})
    assert_recovers(identify(spec, [Log("tip", time, controls, {channel: rows})]), 0.02, **TRUTH)


@pytest.mark.parametrize("address", ["control.delay", "actuator.motor.delay", "observation.delay"])
def test_a_delay_is_recovered(pendulum, swing, assert_recovers, address):
    parameters = pendulum.default_spec["parameters"] | {"lag": {"set": address, "range": [0, 0.1]}}
    result = identify(pendulum.spec(parameters=parameters), [swing(late=7)])
    assert_recovers(result, share=0.02, lag=0.035, **TRUTH)


@pytest.mark.parametrize("earlier", [0.0, 3.0])
def test_the_commands_before_a_delayed_log_may_be_at_rest_or_like_its_first(
    pendulum, assert_recovers, earlier
):
    controls = 3.0 * np.cos(5 * np.arange(100) / 50)
    acting = np.concatenate([np.full(9, earlier), np.repeat(controls, 4)])
    time, rows = pendulum.run(acting, lambda d: [*d.qpos, *d.sensordata], every=1, **TRUTH)
    rows = rows[:400:4] + np.random.default_rng(0).normal(0, [0.002, 0.02, 0.02, 0.02], (100, 4))
    observed = {"joint.hinge.pos": rows[:, 0], "sensor.imu": rows[:, 1:]}
    lag = {"lag": {"set": "control.delay", "range": [0, 0.1]}}
    spec = pendulum.spec(
        parameters=pendulum.default_spec["parameters"] | lag,
        observe={"joint.hinge.pos": "q", "sensor.imu": list("abc")},
    )
    result = identify(spec, [Log("late", time[:400:4], {"motor": controls}, observed)])
    assert_recovers(result, share=0.01, lag=0.045, **TRUTH)
    assert not result.findings


def test_one_late_sensor_is_told_from_the_others(pendulum, swing, assert_recovers):
    log = swing()
    log.observed["joint.hinge.vel"][2:] = log.observed["joint.hinge.vel"][:-2].copy()
    lag = {"lag": {"set": "joint.hinge.vel.delay", "range": [0, 0.1]}}
    spec = pendulum.spec(parameters=pendulum.default_spec["parameters"] | lag)
    assert_recovers(identify(spec, [log]), share=0.03, lag=0.04, **TRUTH)


def test_wrapped_angles_give_the_same_fit(pendulum, swing, assert_recovers):
    log = swing(3.0, speed=25.0, damping=0.02)
    angle = log.observed["joint.hinge.pos"]
    assert angle.max() > 20
    wrapped = replace(log, observed={**log.observed, "joint.hinge.pos": angle % (2 * np.pi)})
    first, second = (identify(pendulum.spec(), [own]) for own in (log, wrapped))
    assert_recovers(first, share=0.01, mass=1.3, damping=0.02)
    assert second.values == pytest.approx(first.values, rel=1e-6)


def test_a_gap_restarts_the_simulation(pendulum, swing, assert_recovers):
    result = identify(pendulum.spec(), [rows_of(swing(), np.r_[0:40, 62:101])])
    assert result.segments == 2
    assert_recovers(result, share=0.01, **TRUTH)
    assert "mismatch" not in kinds(result)


def test_uneven_sampling_is_ordinary(pendulum, assert_recovers):
    rng = np.random.default_rng(0)
    holds = rng.integers(1, 6, 130)
    controls, rows = np.repeat(rng.normal(0, 2, 130), holds), np.cumsum(holds) - holds
    time, state = pendulum.run(controls, lambda d: [*d.qpos, *d.qvel], every=1, **TRUTH)
    state += 0.005 * rng.normal(size=state.shape)
    observed = {"joint.hinge.pos": state[:, 0], "joint.hinge.vel": state[:, 1]}
    log = rows_of(Log("uneven", time, {"motor": controls}, observed), rows)
    assert_recovers(identify(pendulum.spec(), [log]), share=0.01, **TRUTH)


def test_windows_lengthen_while_the_model_follows_the_log(pendulum, swing, assert_recovers):
    chosen = identify(pendulum.spec(), [swing(8.0)])
    short = identify(pendulum.spec(), [swing(8.0)], window=0.25)
    assert (chosen.segments, short.segments) == (2, 32)
    assert width(chosen, "mass") < 0.7 * width(short, "mass")
    assert_recovers(short, share=0.01, **TRUTH)


def test_a_wrong_model_is_said_to_be_wrong_and_its_intervals_widen(pendulum, swing, plain):
    result = identify(pendulum.spec(), [swing(inertia=0.08, late=8)])
    assert "cannot explain the data" in result.findings[0].message
    assert width(result, "mass") > 10 * width(plain, "mass")


def test_an_estimate_on_a_bound_is_said_to_be(pendulum, swing):
    result = identify(pendulum.spec(), [swing(mass=2.3)])
    (said,) = [own for own in result.findings if own.kind == "on-bound"]
    assert said.message.startswith("mass sits on its upper bound, 2.")
    assert result.values["mass"] == pytest.approx(2.0)


def test_an_earlier_posterior_is_worth_its_log(pendulum, swing, plain):
    second = swing(seed=1)
    chained = identify(pendulum.spec(), [second], prior=plain.posterior)
    together = identify(pendulum.spec(), [swing(), second])
    assert width(chained, "mass") == pytest.approx(width(together, "mass"), rel=0.2)
    assert abs(chained.values["mass"] - together.values["mass"]) < 0.2 * width(together, "mass")


@pytest.mark.parametrize("friction", [0.0, 50.0])
def test_a_yes_or_no_parameter_is_classed(pendulum, swing, friction):
    locked = {"locked": {"set": "joint.hinge.frictionloss", "choices": [0, 50]}}
    spec = pendulum.spec(parameters=locked | {"mass": pendulum.default_spec["parameters"]["mass"]})
    log = swing(1.0, damping=1e4 if friction else 0.05)
    found = identify(spec, [log]).parameters
    assert (found["locked"].estimate, found["locked"].identified) == (friction, True)
    assert found["mass"].identified == (not friction)


def test_a_yes_or_no_parameter_that_the_log_cannot_tell(pendulum, swing):
    spec = pendulum.spec(parameters={"locked": {"set": "joint.hinge.friction", "choices": [0, 50]}})
    result = identify(spec, [swing(1.0, torque=0.0)])
    assert not result.parameters["locked"].identified
    assert set(result.posterior.samples[:, 0]) == {0, 50}


def test_candidates_that_blow_up_are_only_bad(
    pendulum, swing, assert_recovers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    spring = {"spring": {"set": "joint.hinge.stiffness", "range": [1e-3, 1e9], "scale": "log"}}
    spec = pendulum.spec(parameters=pendulum.default_spec["parameters"] | spring)
    result = identify(spec, [swing()])
    assert result.values["mass"] == pytest.approx(1.3, rel=0.03)
    assert not list(tmp_path.iterdir())
    spring["spring"]["range"] = [1e8, 1e9]
    with pytest.raises(SpinfitError, match="blows up for every"):
        identify(pendulum.spec(parameters=spring), [swing()])


class Cart:
    timestep, controls, start = 0.02, ("force",), {"x": 0.0, "v": 0.0}

    def step(self, parameters, state, controls):
        force = controls - parameters["drag"][:, None] * state["v"]
        v = state["v"] + self.timestep * force / parameters["mass"][:, None]
        return {"x": state["x"] + self.timestep * v, "v": v}


def test_a_python_simulator_stands_in_for_mujoco(assert_recovers):
    time = np.arange(250) / 50
    force, x, v, path = np.sin(3 * time), 0.3, 1.0, []
    for push in force:
        path.append(x)
        v += 0.02 * (push - 0.4 * v) / 1.7
        x += 0.02 * v
    measured = np.array(path) + np.random.default_rng(0).normal(0, 1e-3, 250)
    spec = Spec(
        simulator=Cart,
        parameters={"mass": {"range": [0.5, 3]}, "drag": {"range": [0, 1]}},
        log={"controls": {"force": "f"}, "observe": {"x": "x"}},
    )
    result = identify(spec, [Log("cart", time, {"force": force}, {"x": measured})])
    assert_recovers(result, share=0.01, mass=1.7, drag=0.4)


def test_progress_only_rises(pendulum, swing):
    seen = []
    identify(pendulum.spec(), [swing(1.0)], progress=lambda stage, done: seen.append((stage, done)))
    assert list(dict(seen)) == ["searching", "refining", "checking"]
    assert [done for _, done in seen] == sorted(done for _, done in seen)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"controls": {}}, "has no control 'motor'"),
        ({"observed": {"joint.hinge.pos": np.zeros(51)}}, "has no joint.hinge.vel"),
        ({"observed": {"joint.hinge.poss": np.zeros(51)}}, "Did you mean 'joint.hinge.pos'"),
        ({"controls": {"motor": np.full(51, np.nan)}}, "has no values"),
    ],
)
def test_a_log_that_does_not_match_the_spec_is_named(pendulum, swing, change, message):
    with pytest.raises(SpinfitError, match=message):
        identify(pendulum.spec(), [replace(swing(1.0), **change)])


@pytest.mark.parametrize("rows", [2, 3, 6])
def test_a_log_of_a_few_rows_claims_nothing(pendulum, swing, rows):
    result = identify(pendulum.spec(), [rows_of(swing(), slice(rows))])
    assert not result.parameters["damping"].identified
    assert np.isfinite(result.posterior.samples).all()


def test_an_estimate_that_never_moved_is_not_on_a_bound(pendulum, swing):
    friction = {"friction": {"set": "joint.hinge.friction", "range": [0, 0.5]}}
    log = rows_of(swing(speed=2.0), slice(2))
    log = replace(log, observed={"joint.hinge.pos": log.observed["joint.hinge.pos"]})
    result = identify(pendulum.spec(parameters=friction, observe={"joint.hinge.pos": "q"}), [log])
    assert not result.parameters["friction"].identified
    assert "on-bound" not in kinds(result)


def test_a_sensor_that_is_dead_in_one_log_is_left_out_there(pendulum, swing, assert_recovers):
    dead = swing(1.0, seed=1, angle=0.5)
    dead.observed["joint.hinge.vel"][:] = np.nan
    assert_recovers(identify(pendulum.spec(), [swing(1.0), dead]), share=0.02, **TRUTH)


def test_a_coarse_encoder_is_noise_and_not_a_wrong_model(pendulum, swing, assert_recovers):
    log = swing(noise=0.0, torque=0.3)
    angle = np.round(log.observed["joint.hinge.pos"] / 0.02) * 0.02
    spec = pendulum.spec(observe={"joint.hinge.pos": "q"})
    result = identify(spec, [replace(log, observed={"joint.hinge.pos": angle})])
    assert_recovers(result, share=0.05, **TRUTH)
    assert "mismatch" not in kinds(result)
