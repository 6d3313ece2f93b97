"""One look for every figure, without touching the user's own matplotlib settings."""

import base64
import io
from contextlib import AbstractContextManager

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from spinfit.report.page import Plot

# Paul Tol's colours, which readers with colour blindness can tell apart.
COLORS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499"),
    *("#33bbee", "#999933", "#332288", "#ee3377", "#777777"),
)


def style() -> AbstractContextManager[None]:
    """Return the context in which to build a figure and call :func:`to_plot`."""
    return mpl.rc_context(
        {
            "axes.grid": True,
            "axes.prop_cycle": cycler(color=COLORS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "font.size": 10,
            "grid.color": "#e6e9ef",
            "legend.frameon": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "spinfit",
            # A name with dollar signs in it is text, not a formula.
            "text.parse_math": False,
        }
    )


def to_plot(figure: Figure, caption: str) -> Plot:
    """Turn a figure into a block."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot("data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode(), caption)
