"""Choosing a method. Each is a frozen dataclass whose fields are its options."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from tfmuq.errors import InputError, require_choice
from tfmuq.results import Setting

_Method = TypeVar("_Method")


def configure(
    methods: Mapping[str, type[_Method]], method: str, **options: Any
) -> _Method:
    """Build `method` from the options that are not None, refusing others' options."""
    require_choice("method", method, methods)
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        owners = [key for key, kind in methods.items() if name in _names(kind)]
        if method not in owners:
            raise InputError(
                f"{name} is an option of the {owners[0]} method, not of {method}; "
                f"leave it out, or choose the {owners[0]} method"
            )
    return methods[method](**given)


def recorded_options(method: Any) -> dict[str, Setting]:
    """Return the options that are plain values, in the types that netCDF holds."""
    values = {name: getattr(method, name) for name in _names(method)}
    plain: dict[str, Any] = {
        name: int(value) if isinstance(value, bool) else value
        for name, value in values.items()
        if np.isscalar(value)
    }
    return plain


def _names(method: Any) -> list[str]:
    return [item.name for item in fields(method)]
