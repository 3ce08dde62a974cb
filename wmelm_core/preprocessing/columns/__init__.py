"""Encoding a table's columns as the numeric matrix that a learner takes.

Everything that needs Polars is in `cells`, which is imported only for frames and text.
"""

from wmelm_core.preprocessing.columns.names import find_column
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.preprocessing.columns.schema import Encoded, Schema
from wmelm_core.preprocessing.columns.targets import Targets, read_targets

__all__ = ["Encoded", "ParseOptions", "Schema", "Targets", "find_column", "read_targets"]
