"""Read a robot's logs and control files: CSV, TSV, Parquet and NPZ."""

from spinfit.sysid.logs.controls import controls_csv, read_controls
from spinfit.sysid.logs.formats import find_logs
from spinfit.sysid.logs.gather import gather_logs
from spinfit.sysid.logs.read import read_log

__all__ = ["controls_csv", "find_logs", "gather_logs", "read_controls", "read_log"]
