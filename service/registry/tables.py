"""The tables. Times are seconds since 1970, by the database's clock."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, MetaData, Table, Text
from sqlalchemy import UniqueConstraint as Unique

# The newest file in migrations/versions. A database at this revision starts without Alembic.
REVISION = "0002"

metadata = MetaData()

# A job is a model that is not finished yet.
models = Table(
    "models",
    metadata,
    Column("number", Integer, primary_key=True),  # the order of arrival
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text),
    Column("version", Integer, nullable=False),
    Column("parent", Text),
    Column("status", Text, nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("facts", JSON, nullable=False),  # algorithm, features, metrics and the like
    Column("report", JSON),
    # A name that is not pinned serves its version of the highest precedence. 0 is not promoted.
    Column("precedence", Integer, nullable=False, server_default="0"),
    Column("promotion", JSON),  # what was decided, and why
    Column("error", JSON),
    Column("file", Text),
    Column("checksum", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text),
    Column("plan", JSON),
    Column("base", Text),  # for an update, the id or name to start from
    Column("owner", Text),
    Column("attempt", Integer, nullable=False),  # raised by each claim; see queue.py
    Column("strikes", Integer, nullable=False),  # attempts that count towards giving up
    Column("held_until", Double, nullable=False),  # the end of a lease, or of a pause
    Unique("name", "version"),
)

names = Table(
    "names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("pinned", Text),
)

# Folders of the store that no model owns, and when each may be removed; see orphans.py.
orphans = Table(
    "litter",  # its name in existing databases
    metadata,
    Column("folder", Text, primary_key=True),
    Column("owner", Text),
    Column("due", Double, nullable=False),
)

# One row. Every writer locks it, and replicas poll it to learn of changes.
changes = Table("changes", metadata, Column("count", BigInteger, nullable=False))
