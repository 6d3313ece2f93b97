"""A task as MJCF and TOML: on the arm, and as the cheaper model that the pipeline works with."""

import json
import math

from spinfit.envs.arm import TOOLS, fr3_mjcf
from spinfit.envs.scenes.task import RATE, Task
from spinfit.sim.fields import split_index

TOOL_PLACE = "site.tool.pos[0:2]"

_TOOL_MASS = 10.0
_FIRM = '<default><default class="floor"/></default>'
_STAGE = """
  <visual>
    <global offwidth="1280" offheight="960"/>
    <quality shadowsize="2048" offsamples="4"/>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.95 0.96 0.98" rgb2="0.75 0.8 0.87" width="8"
             height="48"/>
  </asset>
  <worldbody>
    <camera pos="1.7 -1.2 1.0" xyaxes="1.3 1.3 0 -1 1 3.3" fovy="36"/>
    <light pos="0.8 -0.6 2.5" dir="-0.2 0.3 -1" directional="true" diffuse="0.35 0.35 0.35"/>
  </worldbody>"""


def table(height: float = 0.0) -> str:
    """Return the MJCF geom of the table top."""
    return f"""<geom name="table" class="floor" type="plane" size="2 2 1" pos="0 0 {height}"
          rgba="0.8 0.76 0.7 1"/>"""


def feet(xs: tuple[float, float], ys: tuple[float, float], bottom: float, contact: str) -> str:
    """Return geoms on which a box's corners slide in a model with the pyramidal friction cone.

    A pyramid is 29% too weak along its diagonals, which would put a fit off by centimetres. A
    capsule's pyramid turns with it, so three at each corner, 30 degrees apart, are right to 3%.
    """
    return "".join(
        f"""
      <geom type="capsule" size="0.002" {contact} contype="1" conaffinity="0" mass="0"
            fromto="{x} {y} {bottom + 0.002:g} {x + math.cos(turn) / 100:.4f}
                    {y + math.sin(turn) / 100:.4f} {bottom + 0.01:g}"/>"""
        for x in xs
        for y in ys
        for turn in (0, math.pi / 6, math.pi / 3)
    )


def arm_scene(task: Task, acting: bool) -> str:
    """Return the task on the FR3, with a 2 ms step and the friction cone that the model has not."""
    skill = task.skill if acting else None
    return f"""<mujoco>{fr3_mjcf(skill.tool if skill else task.tool)}
  <option timestep="0.002" integrator="implicitfast" impratio="{task.impratio}"
          cone="{"elliptic" if task.pyramidal else "pyramidal"}"/>
  {_FIRM}
  {_STAGE}{task.objects}{skill.props if skill else ""}
</mujoco>
"""


def model_scene(task: Task, acting: bool = False) -> str:
    """Return the pipeline's model: no arm, and one step a command.

    The tool slides in x and y, on servos that bring it to each command in exactly one step.
    """
    skill = task.skill if acting else None
    x, y, z = skill.home if skill else task.home
    servo = f'kp="{_TOOL_MASS * RATE**2:g}" kv="{_TOOL_MASS * RATE:g}"'
    contacts = _FIRM if task.pyramidal else _springy()
    # Springy contacts would creep under any less.
    impratio = task.impratio if task.pyramidal else 1000
    return f"""<mujoco>
  <compiler angle="radian"/>
  <option timestep="{1 / RATE}" cone="{"pyramidal" if task.pyramidal else "elliptic"}"
          impratio="{impratio}" tolerance="1e-6">
    <flag island="disable"/>
  </option>
  {contacts}
  <worldbody>
    <body name="tool" pos="{x} {y} {z}" quat="0 1 0 0">
      <joint name="tool_x" type="slide" axis="1 0 0"/>
      <joint name="tool_y" type="slide" axis="0 -1 0"/>
      <inertial pos="0 0 0" mass="{_TOOL_MASS}" diaginertia="1 1 1"/>
      <site name="tool" size="0.002"/>
      {TOOLS[task.tool].parts}
    </body>
  </worldbody>
  <actuator>
    <position name="ux" joint="tool_x" {servo}/>
    <position name="uy" joint="tool_y" {servo}/>
  </actuator>{task.pyramidal or task.objects}{skill.props if skill else ""}
</mujoco>
"""


def _springy() -> str:
    """Return defaults under which objects ride on springy, lightly damped contacts.

    A fast slide on a firm MuJoCo contact turns into hops, which at a long step make the outcome a
    jagged function of the parameters.
    """
    # Per unit mass, given this impedance.
    stiffness, damping, impedance = 10_000.0, 30.0, 0.5
    return f"""<default>
    <geom solref="{-stiffness * impedance:g} {-damping * impedance:g}"
          solimp="{impedance:g} {impedance:g} 0.001"/>
    <default class="floor"><geom margin="{9.81 / stiffness:g}"/></default>
  </default>"""


def spec_text(task: Task, model_file: str) -> str:
    """Return the task's identification spec as TOML, for :func:`model_scene` in ``model_file``."""
    return f"""model = "{model_file}"
{task.spec}{task.nuisances}
[parameters.delay]
set = "control.delay"
range = [0.0, 0.05]

[log.controls]
ux = "ux"
uy = "uy"
"""


def sensor_noise(channel: str) -> float:
    """Return the standard deviation of the stand-in's sensor: 0.01 rad, or 2 mm."""
    return 0.01 if channel.endswith(".quat") or channel.startswith("joint.") else 0.002


def tracked(*channels: str, doubted: tuple[str, ...] = ()) -> str:
    """Return the TOML that logs the tool's place and these channels, with their noise.

    The fit takes the ``doubted`` channels to be ten times as noisy as they are.
    """
    columns, noise = {}, {}
    for channel in (TOOL_PLACE, *channels):
        kind, name, quantity = channel.split(".")
        if quantity == "quat":
            parts = ", ".join(f'{axis} = "{name}_q{axis}"' for axis in "xyzw")
            columns[channel] = f"{{ {parts} }}"
        elif kind == "joint":
            columns[channel] = f'"{name}"'
        else:
            axes = "xyz"[split_index(channel)[1] or slice(None)]
            columns[channel] = json.dumps([f"{name}_{axis}" for axis in axes])
        noise[channel] = sensor_noise(channel) * (10 if channel in doubted else 1)
    return "\n".join(
        f"[{table}]\n" + "".join(f'"{key}" = {value}\n' for key, value in entries.items())
        for table, entries in (("log.observe", columns), ("noise", noise))
    )
