"""Alembic revisions that bring an older ledger to this release's format."""
