"""Film a MuJoCo scene without a window."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from spinfit.errors import SpinfitError

FRAME_RATE = 20
FORMATS = {".gif": "GIF", ".webp": "WEBP"}


def film(mjcf: str, qpos: np.ndarray, width: int) -> list[Image.Image]:
    """Return a 4:3 picture for each row of joint positions, from the scene's first camera."""
    model = mujoco.MjModel.from_xml_string(mjcf)
    data, scene = mujoco.MjData(model), mujoco.MjvScene(model, 1000)
    camera, view = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, width, width * 3 // 4)
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    pixels, frames = np.empty((view.height, view.width, 3), np.uint8), []
    opengl, context = _open_gl(model, view)
    try:
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        for data.qpos[:] in qpos:
            mujoco.mj_fwdPosition(model, data)
            shown = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, shown, scene)
            mujoco.mjr_render(view, scene, context)
            mujoco.mjr_readPixels(pixels, None, view, context)
            frames.append(Image.fromarray(pixels[::-1].copy()))
    finally:
        context.free()
        opengl.free()
    return frames


def encode(frames: Sequence[Image.Image], suffix: str) -> bytes:
    """Return a looping video at ``FRAME_RATE``, in one of the ``FORMATS``."""
    video = io.BytesIO()
    options = {"append_images": frames[1:], "duration": 1000 // FRAME_RATE, "loop": 0}
    frames[0].save(video, FORMATS[suffix], save_all=True, **options)
    return video.getvalue()


def _open_gl(model: mujoco.MjModel, view: mujoco.MjrRect) -> tuple[Any, mujoco.MjrContext]:
    # MuJoCo's own default needs a display, which a Linux server does not have.
    backend = os.environ.get("MUJOCO_GL", "egl" if sys.platform == "linux" else "glfw").lower()
    try:
        opengl = importlib.import_module(f"mujoco.{backend}").GLContext(view.width, view.height)
        opengl.make_current()
        return opengl, mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    # A missing library shows as almost any error, depending on which one it is.
    except Exception as error:
        raise SpinfitError(
            f"a video needs OpenGL, and {backend} did not start ({error}). On Debian or Ubuntu, "
            "`apt install libegl1 libgl1-mesa-dri` and leave MUJOCO_GL unset, or "
            "`apt install libosmesa6` and set MUJOCO_GL=osmesa."
        ) from error
