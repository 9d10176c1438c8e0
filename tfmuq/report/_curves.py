"""Panels that show whether the sampling ran for long enough."""

import numpy as np
from matplotlib.axes import Axes

from tfmuq.results import Displacement


def plot_std_variation(ax: Axes, displacement: Displacement, *, frame: int = 0) -> None:
    """Show how the error bars settle as bootstrap replicates are added."""
    if displacement.std_variation is None:
        raise ValueError("this displacement has no bootstrap replicates")
    variation = 100 * displacement.std_variation[frame]
    ax.plot(np.arange(1, len(variation) + 1), variation)
    ax.set(
        title="Precision of σ",
        xlabel="bootstrap replicates",
        ylabel="coefficient of variation (%)",
        ylim=(0, None),
    )


def plot_chains(ax: Axes, chains: np.ndarray, *, label: str) -> None:
    """Trace a positive parameter's `chains`, shape (n_chains, n_steps)."""
    ax.plot(chains.T, linewidth=0.5, alpha=0.8)
    ax.set(xlabel="step", ylabel=label)
    ax.margins(x=0)
    ax.yaxis.set_major_formatter("{x:.3g}")
