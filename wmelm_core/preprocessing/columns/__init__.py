"""From the columns that people have to the matrix that a machine takes.

Polars is imported only once a frame or some text turns up: everything that needs it is in `cells`.
"""

from wmelm_core.preprocessing.columns.habits import Habits
from wmelm_core.preprocessing.columns.names import find_column
from wmelm_core.preprocessing.columns.schema import Encoded, Schema
from wmelm_core.preprocessing.columns.targets import Targets, read_targets

__all__ = ["Encoded", "Habits", "Schema", "Targets", "find_column", "read_targets"]
