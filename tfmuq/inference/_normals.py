"""Standard normal noise, drawn where it will be used."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from tfmuq._backend import Array, backend_of, on_device, upload
from tfmuq._kernels import Kernels

Streams = Sequence[np.random.Generator]

_CUDA = Kernels(__file__)


class HostStreams(tuple[np.random.Generator, ...]):
    """Streams that give the host's numbers on any device, at the cost of an upload."""


def standard_normal(
    streams: Streams, shape: tuple[int, ...], like: Array, dtype: DTypeLike = float
) -> Array:
    """Draw `shape` from each stream, where `like` lies: shape (n_streams, *shape).

    A GPU takes only a key from each stream, and expands them all in one launch. Its
    numbers differ from the host's, but neither depend on how streams are grouped.
    """
    if isinstance(streams, HostStreams):
        return upload(standard_normal(list(streams), shape, np.empty(0), dtype), like)
    noise = backend_of(like).xp.empty((len(streams), *shape), dtype)
    if on_device(like):
        keys = np.array([stream.bit_generator.random_raw() for stream in streams], "u8")
        _CUDA.normals(noise.size, noise, keys.view("i8"), len(keys), math.prod(shape))
    else:
        for stream, share in zip(streams, noise, strict=True):
            stream.standard_normal(dtype=share.dtype, out=share)
    return noise
