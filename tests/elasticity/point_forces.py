"""The classical solutions for a point force on a half-space, with z into the gel."""

import numpy as np


def cerruti(force, x, y, depth, gel):
    """The displacement (3, ...) under a `force` (x, y) along the surface."""
    r = np.sqrt(x**2 + y**2 + depth**2)
    slack = (1 - 2 * gel.poisson) / (r + depth)
    along = force[0] * x + force[1] * y
    direct, radial = 1 / r + slack, along * (1 / r**3 - slack / (r * (r + depth)))
    sideways = [direct * f + radial * arm for f, arm in zip(force, (x, y), strict=True)]
    vertical = along * (depth / r**3 + slack / r)
    return np.array([*sideways, vertical]) / (4 * np.pi * gel.shear_modulus)


def boussinesq(x, y, gel):
    """The surface's sideways displacement (2, ...) under a unit force into the gel."""
    inward = (1 - 2 * gel.poisson) / (4 * np.pi * gel.shear_modulus * (x**2 + y**2))
    return -inward * np.array([x, y])
