"""Indexing for kernels that touch a few elements of arrays as long as the list of cities."""

import jax

from jaxcomp.hints import apart_if_large, entry, get, put

__all__ = ["entry", "get", "put"]

# JAX 0.10 keeps one kernel at any size, and cannot link a large gather that is set apart inside it.
if jax.__version_info__ >= (0, 11):
    entry, get, put = apart_if_large(entry), apart_if_large(get), apart_if_large(put)
