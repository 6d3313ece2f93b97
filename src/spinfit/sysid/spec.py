"""The identification spec: a TOML file, or the same thing as typed Python objects."""

import math
import tomllib
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from spinfit.errors import SpinfitError, check_name

_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254}
_ANGLES = {"rad": 1.0, "mrad": 1e-3, "deg": math.pi / 180, "rev": 2 * math.pi}

UNITS: dict[str, float] = {
    "s": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
    "min": 60.0,
    **{
        name + per: factor
        for name, factor in (_LENGTHS | _ANGLES).items()
        for per in ("", "/s", "/s^2")
    },
    "degrees": math.pi / 180,
    "rpm": math.pi / 30,
    "g0": 9.80665,
    "%": 0.01,
    "N": 1.0,
    "mN": 1e-3,
    "kN": 1e3,
    "Nm": 1.0,
    "mNm": 1e-3,
    "Nmm": 1e-3,
}
"""A unit's name to the factor that turns it into SI."""

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Interval = tuple[FiniteFloat, FiniteFloat]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**data)
        except pydantic.ValidationError as error:
            raise SpinfitError(_describe(error)) from None

    # Tables inside a table skip this __init__, so that an error keeps its whole path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            check_name("key", key, cls.model_fields)
        return data


class ParameterSpec(_Table):
    """One unknown number, uniform a priori over ``range``, or a yes-or-no pair of ``choices``.

    ``set`` lists what takes the value: model fields (``geom.cube.friction[0]``) or delays in
    seconds (``control.delay``, ``actuator.NAME.delay``, ``observation.delay`` and
    ``CHANNEL.delay``, as in ``sensor.gyro.delay``). A Python simulator gets each parameter by
    name, so there ``set`` is for delays only.
    """

    set: tuple[str, ...] = ()
    range: Interval | None = None
    scale: Literal["linear", "log"] = "linear"
    choices: Interval | None = None

    @field_validator("set", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.range is None) == (self.choices is None):
            raise ValueError("give either range = [low, high] or choices = [one, other]")
        _check_interval(self.bounds)
        if self.scale == "log" and self.bounds[0] <= 0:
            raise ValueError('a range with scale = "log" must be above zero')
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value."""
        if self.choices is not None:
            return min(self.choices), max(self.choices)
        return typing.cast("tuple[float, float]", self.range)


class QuaternionColumns(_Table):
    """The columns of a quaternion, by name, so that their order is never guessed."""

    w: str
    x: str
    y: str
    z: str


class LogSpec(_Table):
    """Which columns of a log hold what.

    ``controls`` maps an actuator to its column. ``observe`` maps a channel to its columns:
    ``joint.NAME.pos`` or ``.vel``; ``body.NAME`` or ``site.NAME`` with ``.pos``, ``.quat``,
    ``.linvel_world``, ``.linvel_body``, ``.angvel_world`` or ``.angvel_body``; or
    ``sensor.NAME``. ``[i]`` or ``[i:j]`` picks part of a vector. ``units`` maps a column to a
    key of :data:`UNITS`; other columns are in SI.
    """

    time: str = "time"
    controls: dict[str, str] = {}
    observe: dict[str, str | tuple[str, ...] | QuaternionColumns] = Field(min_length=1)
    units: dict[str, str] = {}

    @field_validator("observe", mode="before")
    @classmethod
    def _quaternions(cls, value: Any) -> Any:
        value = _flatten(value, leaves=QuaternionColumns.model_fields)
        for channel, columns in value.items() if isinstance(value, dict) else ():
            if isinstance(columns, dict) and set(columns) != set("wxyz"):
                raise ValueError(f"the quaternion {channel} needs the four keys w, x, y and z")
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        for column, unit in self.units.items():
            check_name("column under units", column, self.all_columns)
            check_name("unit", unit, UNITS)
        return self

    def columns(self, channel: str) -> tuple[str, ...]:
        """Return a channel's columns; a quaternion's come in xyzw order."""
        columns = self.observe[channel]
        if isinstance(columns, QuaternionColumns):
            return columns.x, columns.y, columns.z, columns.w
        return (columns,) if isinstance(columns, str) else columns

    @property
    def all_columns(self) -> tuple[str, ...]:
        """Every column that the spec uses, once each."""
        observed = (column for channel in self.observe for column in self.columns(channel))
        return tuple(dict.fromkeys((self.time, *self.controls.values(), *observed)))

    def to_si(self, column: str) -> float:
        """Return the factor that turns a column's numbers into SI."""
        return UNITS[self.units[column]] if column in self.units else 1.0


class ControlLimits(_Table):
    """What one control may do: stay in ``range``, and change by ``max_rate`` a second at most.

    It begins at ``start``, by default the model's own value.
    """

    range: Interval
    max_rate: Positive | None = None
    start: FiniteFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_interval(self.range)
        if self.start is not None and not self.range[0] <= self.start <= self.range[1]:
            raise ValueError(f"start = {self.start} is outside the range")
        return self


class Box(_Table):
    """Bounds on each number of a channel, in SI units. ``inf`` leaves a side open."""

    low: float | tuple[float, ...] = -math.inf
    high: float | tuple[float, ...] = math.inf


class ExperimentSpec(_Table):
    """What may be asked of the robot: ``duration`` seconds of controls at ``rate`` Hz.

    Actuators that ``controls`` leaves out keep their default. ``workspace`` maps any channel,
    logged or not, to the box that it must stay in.
    """

    duration: Positive
    rate: Positive
    controls: dict[str, ControlLimits] = Field(min_length=1)
    workspace: dict[str, Box] = {}

    @field_validator("workspace", mode="before")
    @classmethod
    def _dotted(cls, value: Any) -> Any:
        return _flatten(value, leaves=Box.model_fields)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.duration * self.rate < 2:
            raise ValueError("duration times rate must come to at least two rows")
        return self


class StartSpec(_Table):
    """Where a run starts: at the model's default or a ``keyframe``, give or take ``spread``.

    ``spread`` maps a part of the state (``joint.NAME.pos`` or ``.vel``; a free body's ``.pos``,
    ``.quat``, ``.linvel_world`` or ``.angvel_body``) to how far it may be off either way, as one
    number or one an axis; for ``quat``, radians about the world axes. Once any is stated, the
    rest of the start is taken as exact when planning. If none is, whatever stays where it is
    put may be off by 1 cm or 0.1 rad.
    """

    keyframe: str | None = None
    spread: dict[str, NotNegative | tuple[NotNegative, ...]] = {}

    @field_validator("spread", mode="before")
    @classmethod
    def _dotted(cls, value: Any) -> Any:
        return _flatten(value)


class Spec(_Table):
    """A model, its unknown parameters, and how the robot's logs map onto it.

    Give ``model``, an MJCF file, or ``simulator``: a Python simulator as described in
    :mod:`spinfit.sim.python`, or its address as ``file.py:name`` or ``module:name``. ``noise``
    maps an observed channel to its standard deviation in SI units (radians for a quaternion);
    channels left out are estimated from the log.
    """

    model: Path | None = None
    simulator: Any = None
    parameters: dict[str, ParameterSpec] = Field(min_length=1)
    log: LogSpec
    noise: dict[str, Positive] = {}
    start: StartSpec = StartSpec()
    experiment: ExperimentSpec | None = None

    @field_validator("noise", mode="before")
    @classmethod
    def _dotted(cls, value: Any) -> Any:
        return _flatten(value)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.model is None) == (self.simulator is None):
            raise ValueError('give either model = "FILE.xml" or simulator = "FILE.py:NAME"')
        for channel in self.noise:
            check_name("observed channel under noise", channel, self.log.observe)
        for name, parameter in self.parameters.items():
            if self.model is not None and not parameter.set:
                raise ValueError(f'parameter {name} needs a field, as in set = "body.arm.mass"')
        return self


def load_spec(path: str | Path) -> Spec:
    """Read a TOML spec. Paths in it are relative to the file, and come back absolute."""
    path = Path(path)
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SpinfitError(f"cannot read the spec {path}: {error.strerror}") from error
    except ValueError as error:
        raise SpinfitError(f"{path} is not valid TOML: {error}") from error
    folder = path.absolute().parent
    if isinstance(data.get("model"), str):
        data["model"] = folder / Path(data["model"]).expanduser()
    if isinstance(data.get("simulator"), str) and ".py:" in data["simulator"]:
        data["simulator"] = str(folder / Path(data["simulator"]).expanduser())
    try:
        return Spec(**data)
    except SpinfitError as error:
        raise SpinfitError(f"{path}: {error}") from None


def _flatten(table: Any, leaves: typing.Container[str] = ()) -> Any:
    """Rejoin ``body.rod.pos``, which TOML splits into tables when it is typed without quotes."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and value and not _is_leaf(value, leaves):
            flat |= {f"{key}.{name}": leaf for name, leaf in _flatten(value, leaves).items()}
        else:
            flat[key] = value
    return flat


def _is_leaf(table: dict[str, Any], leaves: typing.Container[str]) -> bool:
    return any(key in leaves and not isinstance(value, dict) for key, value in table.items())


def _check_interval(interval: tuple[float, float]) -> None:
    if interval[0] >= interval[1]:
        raise ValueError(f"{list(interval)} must run from a lower value to a higher one")


def _describe(error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    # Pydantic adds the member of a union that it tried, such as "tuple[str, ...]", to the path.
    members = ("str", "float", "constrained-float")
    place = ".".join(str(part) for part in first["loc"] if part not in members)
    message = "is missing" if first["type"] == "missing" else first["msg"]
    message = message.removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
