"""Promotion. Until now a name served its newest ready version, so each of those was promoted."""

from alembic import op
from sqlalchemy import JSON, Column, Integer

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("models", Column("precedence", Integer, nullable=False, server_default="0"))
    op.add_column("models", Column("promotion", JSON))
    op.execute("UPDATE models SET precedence = version WHERE status = 'ready'")
