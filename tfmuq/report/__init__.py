"""Figures of a result, and what is worth saying about it."""

from tfmuq.report._curves import plot_chains, plot_std_variation
from tfmuq.report._drawing import draw_arrows, draw_fans, draw_map
from tfmuq.report._maps import (
    plot_beads,
    plot_displacement,
    plot_displacement_std,
    plot_snr,
    plot_traction,
    plot_traction_std,
)
from tfmuq.report._overview import overview, save_overview
from tfmuq.report._quality import pushes_outward

__all__ = [
    "draw_arrows",
    "draw_fans",
    "draw_map",
    "overview",
    "plot_beads",
    "plot_chains",
    "plot_displacement",
    "plot_displacement_std",
    "plot_snr",
    "plot_std_variation",
    "plot_traction",
    "plot_traction_std",
    "pushes_outward",
    "save_overview",
]
