"""Saving a fit as one netCDF file, and reading it back without running anything from it.

ArviZ's groups come first. The group "bayeszoo" holds the rest: a JSON document, the arrays that it
refers to, and a checksum of both.
"""

import hashlib
import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

import bayeszoo
from bayeszoo.errors import DataError
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.migration import from_format_1
from bayeszoo.fits.records import Record, from_record, to_record
from bayeszoo.support.arrays import Array
from bayeszoo.support.atomic import replacing

FORMAT = 2
RESULT = "result"  # the one key of a record that is not a fit's
Built = TypeVar("Built")
_GROUP = "bayeszoo"
# The pointwise log likelihood is stored for ArviZ up to this many values. bayeszoo recomputes it.
_MOST_POINTWISE = 5_000_000


def save_fit(fit: Fit, path: str | os.PathLike[str]) -> Path:
    return save_record(to_record(fit), path, fit.full_tree(_MOST_POINTWISE))


def save_record(record: Record, path: str | os.PathLike[str], tree: Any = None) -> Path:
    """Write plain values, arrays and frames, after any groups of `tree`."""
    import xarray as xr

    arrays: dict[str, Array] = {}
    packed = _pack(record, arrays)
    arrays["document"] = np.frombuffer(json.dumps(packed).encode(), dtype=np.uint8)
    tree = xr.DataTree() if tree is None else tree
    about = {"format": FORMAT, "version": bayeszoo.__version__, "sha256": _checksum(arrays)}
    tree[_GROUP] = xr.Dataset(
        {name: (f"{name}_size", a) for name, a in arrays.items()}, attrs=about
    )
    # HDF5 cannot recover from a full disk, so the file is made in memory and then written plainly.
    content = tree.to_netcdf(engine="h5netcdf")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return Path(path)


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote, in this version or any earlier one.

    Parameters
    ----------
    path
        The netCDF file. Neither the data nor the model's files are needed.

    Returns
    -------
    Fit
        The fit, with the program and priors that it had.
    """

    def build(record: Record) -> Fit:
        if RESULT in record:
            raise DataError(
                f"{path} holds a saved result that is not a fit. Open it with bayeszoo.load, or "
                "with bayeszoo show."
            )
        return from_record(record)

    return load_record(path, build)


def load_record(path: str | os.PathLike[str], build: Callable[[Record], Built]) -> Built:
    """What `build` makes of a file's record, once that is known to be whole."""
    about, arrays = _read(Path(path).expanduser())
    if about["format"] > FORMAT:
        raise DataError(
            f"{path} was saved by bayeszoo {about.get('version')} in format {about['format']}, and "
            f"this version reads up to format {FORMAT}. Upgrade bayeszoo."
        )
    try:
        if _checksum(arrays) != about["sha256"]:
            raise ValueError("its checksum is wrong")
        document = _unpack(json.loads(arrays["document"].tobytes()), arrays)
        return build(from_format_1(document) if about["format"] == 1 else document)
    except DataError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path, error) from None


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    import xarray as xr

    if not path.is_file():
        raise DataError(f"There is no file {str(path)!r}. Give the path of a saved fit.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            xr.open_dataset(path, group=_GROUP, engine="h5netcdf", decode_cf=False) as stored,
        ):
            about = {**stored.attrs, "format": int(stored.attrs["format"])}
            return about, {str(name): values.to_numpy() for name, values in stored.items()}
    except Exception as error:  # HDF5 reports damage under many exception types
        raise _damaged(path, error) from None


def _damaged(path: object, error: Exception) -> DataError:
    return DataError(
        f"{path} is damaged, or is not a fit saved by bayeszoo ({str(error)[:120]}). "
        "Restore it from a copy, or fit and save again."
    )


def _checksum(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON for `value`: a plain value, or [tag, contents...]. Its arrays move into `arrays`."""
    if isinstance(value, pd.DataFrame):
        columns = {str(name): value[name].array for name in value}
        return ["frame", _pack(columns, arrays), _pack(value.index, arrays)]
    if isinstance(value, pd.Categorical):
        codes, levels = _pack(value.codes, arrays), _pack(value.categories, arrays)
        return ["factor", codes, levels, bool(value.ordered)]
    if isinstance(value, np.ndarray | pd.Index | pd.Series | pd.api.extensions.ExtensionArray):
        return _pack_array(np.asarray(value), arrays)
    if isinstance(value, dict):
        return ["dict", {str(key): _pack(item, arrays) for key, item in value.items()}]
    if isinstance(value, list | tuple | range):
        return ["list", *(_pack(item, arrays) for item in value)]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _pack_array(values: Array, arrays: dict[str, Array]) -> Any:
    if values.dtype.kind not in "biuf":
        return _pack(values.tolist(), arrays)
    name = f"array_{len(arrays)}" if values.size else None
    if name:
        arrays[name] = values.ravel().astype(np.uint8) if values.dtype == bool else values.ravel()
    return ["array", name, values.dtype.name, values.shape]


def _unpack(packed: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(packed, list):
        return packed
    tag, *parts = packed
    if tag == "array":
        name, dtype, shape = parts
        return (arrays[name] if name else np.empty(0)).astype(dtype).reshape(shape)
    if isinstance(parts[0] if parts else None, dict):
        return {key: _unpack(item, arrays) for key, item in parts[0].items()}
    items = [_unpack(part, arrays) for part in parts]
    if tag == "frame":
        return pd.DataFrame(items[0], index=pd.Index(items[1], tupleize_cols=False))
    if tag == "factor":
        return pd.Categorical.from_codes(*items)
    return items
