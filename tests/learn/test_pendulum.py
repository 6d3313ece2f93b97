from functools import partial

import gymnasium
import numpy as np
import pytest

from spinfit.envs.gym_batch import make_batch
from spinfit.learn.host_driver import HostDriver
from spinfit.learn.settings import make_settings
from spinfit.learn.training import Evaluation, make_learner, run_training


@pytest.mark.parametrize(("algo", "steps"), [("ppo", 100_000), ("sac", 16_000), ("td3", 16_000)])
def test_default_settings_swing_up_the_pendulum(algo, steps):
    settings = make_settings(algo, {"steps": steps})
    factory = partial(gymnasium.make, "Pendulum-v1")
    env, rng = make_batch(factory, settings.envs), np.random.default_rng(0)
    driver = HostDriver(env, make_batch(factory, 8), make_learner(algo, env.spec, settings), rng)
    trained = run_training(driver, Evaluation(1, 8, 24), np.random.default_rng(1))
    assert trained.curve[0, 1] < -900
    assert trained.final.returns.mean() > -260
    assert np.isnan(trained.final.success).all()
