"""Stand-ins for data that cannot be recovered. No row of them is a real observation."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def gamma_sample() -> pd.DataFrame:
    """1,000 evenly spaced quantiles of Gamma(2, 4), for the unseeded draws in Matsavelas (2019)."""
    return pd.DataFrame({"y": special.gammaincinv(2, (np.arange(1000) + 0.5) / 1000) / 4})


def olid_sample() -> pd.DataFrame:
    """Rows with the sufficient statistics that Table 3.1 of Olid (2017) implies."""
    count, sd, intercept_se, slope_se = 465, 2.031, 0.18686, 0.05571
    spread = (sd / slope_se) ** 2
    centre = math.sqrt(spread * ((intercept_se / sd) ** 2 - 1 / count))
    return _regression_rows(count, centre, spread, 4.48302, 0.56516, sd**2 * (count - 2))


def all_adults() -> pd.DataFrame:
    """Rows with the sums of Poverty (x) and HomeRooms (y) over Age >= 18 in R's NHANES 2.1.0."""
    count, x, y, xx, xy, yy = 6905, 20169.25, 42482, 78176.4431, 134057.29, 297202
    spread = xx - x**2 / count
    slope = (xy - x * y / count) / spread
    squares = yy - y**2 / count - slope**2 * spread
    return _regression_rows(count, x / count, spread, (y - slope * x) / count, slope, squares)


def labelled(figure: "Figure") -> "Figure":
    """A regression plot without its dots, which would pass for observations."""
    figure.axes[0].collections[-1].remove()
    figure.axes[0].set(xlim=(0, 5), ylim=(4, 8))
    figure.suptitle("Fitted to stand-in rows, which are not shown.", x=0.01, ha="left", size=8.5)
    return figure


def _regression_rows(
    count: int, centre: float, spread: float, intercept: float, slope: float, squares: float
) -> pd.DataFrame:
    """A small grid, repeated. `spread` and `squares` are the sums of squares of x and residuals."""
    steps = np.arange(count)
    # Orthonormal to each other and to the constant, so every sum comes out exactly.
    axes = np.linalg.qr(np.column_stack([np.ones(count), steps % 11, steps % 3]))[0]
    _, along, across = axes.T
    x = centre + math.sqrt(spread) * along
    y = intercept + slope * x + math.sqrt(squares) * across
    return pd.DataFrame({"poverty": x, "rooms": y}).round(8)
