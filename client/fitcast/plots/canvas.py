"""The look that all the plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

ACTUAL, MODEL, SECOND = "#3b4252", "#1f6feb", "#e8590c"


def axes(ax: Axes | None, *, title: str = "", x: str = "", y: str = "") -> Axes:
    """The given axes, or new ones, labelled."""
    ax = ax or plt.subplots(figsize=(8, 4.5), layout="constrained")[1]
    ax.set_title(plain(title), loc="left", fontsize="medium")
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax


def plain(text: str) -> str:
    """Users' text, safe from being read as mathematics."""
    return text.replace("$", r"\$")
