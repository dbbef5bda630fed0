"""The first release's format, which it created without Alembic."""

revision = "1"
down_revision = None
