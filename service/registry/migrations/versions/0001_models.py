"""Models, names, litter and the count of changes."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Text, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        Column("number", Integer, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("idempotency_key", Text, unique=True),
        Column("status", Text, nullable=False, index=True),
        Column("facts", JSON, nullable=False),
        *(Column(name, Integer, nullable=False) for name in ("version", "attempt", "strikes")),
        *(
            Column(name, Double, nullable=False)
            for name in ("progress", "created_at", "held_until")
        ),
        *(Column(name, Double) for name in ("started_at", "finished_at")),
        *(Column(name, Text) for name in ("name", "parent", "base", "owner")),
        *(Column(name, Text) for name in ("file", "checksum", "fingerprint")),
        *(Column(name, JSON) for name in ("error", "plan", "report")),
        UniqueConstraint("name", "version"),
    )
    op.create_table(
        "names",
        Column("name", Text, primary_key=True),
        Column("last_version", Integer, nullable=False),
        Column("pinned", Text),
    )
    op.create_table(
        "litter",
        Column("folder", Text, primary_key=True),
        Column("owner", Text),
        Column("due", Double, nullable=False),
    )
    changes = op.create_table("changes", Column("count", BigInteger, nullable=False))
    op.bulk_insert(changes, [{"count": 0}])
