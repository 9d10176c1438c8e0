"""Spread of direction in a sample of vectors."""

import numpy as np


def circular_std(resultant: np.ndarray) -> np.ndarray:
    """Circular standard deviation (rad) from the length of the mean unit vector."""
    return np.sqrt(-2 * np.log(np.clip(resultant, 1e-12, 1))) + 0.0
