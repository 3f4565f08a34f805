"""Named NumPy arrays and sparse matrices as safetensors files."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array

from docsieve.store.location import Location


def write_arrays(file: Location, arrays: Mapping[str, np.ndarray]) -> None:
    file.write_bytes(safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(file: Location) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(file.read_bytes())


def write_sparse(file: Location, matrix: csr_array) -> None:
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}
    write_arrays(file, parts)


def read_sparse(file: Location) -> csr_array:
    parts = read_arrays(file)
    return csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=tuple(parts["shape"]))
