"""The column in which R, pandas or Arrow wrote the labels of the rows.

Row numbers would pass for a feature, and in a sorted table for a good one.
"""

import numpy as np

from bayesreg.data.features import TableLike
from bayesreg.data.frames import labels_of
from bayesreg.data.inputs import is_dask, is_frame, unwrap_arrow
from bayesreg.data.numbers import is_pandas

ROW_LABELS = frozenset(
    {"rownames", "row.names", "Row.names", "row_names"}
    | {"Unnamed: 0", "Unnamed: 0.1", "Unnamed: 0.2"}
    | {"__index_level_0__", "__index_level_1__", "__index_level_2__"}
)


def without_row_labels(X: TableLike) -> tuple[TableLike, tuple[str, ...]]:
    """X, and the names of the columns that it lost. Labels that stand alone were chosen, and stay."""
    if type(X) is np.ndarray:
        return X, ()
    X = unwrap_arrow(X)
    if is_dask(X):
        names = list(X.columns) if X.ndim == 2 and hasattr(type(X), "columns") else []
    else:
        names = labels_of(X) if is_frame(X) else []
    found = [name for name in names if name in ROW_LABELS]
    if len(found) in (0, len(names)):
        return X, ()
    if is_dask(X) or is_pandas(X, "DataFrame"):
        return X.drop(columns=found), tuple(found)
    import narwhals as nw

    return nw.from_native(X).drop(found).to_native(), tuple(found)
