"""Labels that are strings, kept in the same integer columns as any others."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.ids import Ids


def are_texts(labels: Any) -> bool:
    if isinstance(labels, np.ndarray):
        return labels.dtype.kind in "UOT" and are_texts(labels.tolist())
    return isinstance(labels, list | tuple) and len(labels) > 0 and all(isinstance(label, str) for label in labels)


def text_code(text: str) -> int:
    """From the text alone, so that batches and ranks agree without sharing a list."""
    return int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8], signed=True)


def as_names(labels: np.ndarray, names: Mapping[int, Any]) -> Ids:
    codes, distinct = Ids(labels).coded()
    if unnamed := [label for label in distinct if names.get(int(label)) is None]:
        cause = f"Some labels are strings, and the label {unnamed[0]} is a number without a name."
        raise InputError(cause, Remedy("class_names", None, "to name the numbers"))
    return Ids(codes, [str(names[int(label)]) for label in distinct])
