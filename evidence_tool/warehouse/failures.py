"""Why an asset could not be profiled or promoted."""

from typing import Literal

from msgspec import Struct

Cause = Literal[
    "unknown_asset",
    "no_relation",
    "other_relation",
    "unsupported_engine",
    "no_partition_column",
    "partition_column_type",
    "too_many_partitions",
    "query_failed",
    "dbt_failed",
    "interrupted",
    "no_atomic_replace",
    "unusable_name",
    "target_in_project",
    "target_not_ours",
    "target_shared",
    "schema_changed",
    "partitioning_changed",
    "copy_differs",
]

REASONS: dict[Cause, str] = {
    "unknown_asset": "The dbt project has no such asset.",
    "no_relation": "It is ephemeral, so the warehouse has no table or view of it.",
    "other_relation": "With these dbt options it is another table than the one on record. Check --target.",
    "unsupported_engine": "There is no fingerprint for this dbt adapter. See docs/profiles.md.",
    "no_partition_column": "The table does not have its partition column. Correct `partition_column`.",
    "partition_column_type": "The partition column's type cannot hold these partitions. Name another column.",
    "too_many_partitions": "The table has too many partitions. Use a coarser grain, or another column.",
    "query_failed": "The warehouse refused a query. Check that the table exists, and the privileges on it.",
    "dbt_failed": "dbt stopped before it reached this asset. Run `dbt debug`.",
    "interrupted": "The command was interrupted before this asset was done.",
    "no_atomic_replace": "This engine or connector cannot replace rows atomically. See docs/promotion.md.",
    "unusable_name": "The promoted table's name has a quote or another character that is unsafe. Rename it.",
    "target_in_project": "The promoted table would be a dbt model or source. Promote to another schema.",
    "target_not_ours": "A table of that name exists, and promotion did not create it. Use another schema.",
    "target_shared": "The promoted table's name is another asset's or project's too. Use another schema.",
    "schema_changed": "A column was removed or changed type. Alter the promoted table to match, or drop it.",
    "partitioning_changed": "The promoted table is partitioned in another way. Drop it, and promote again.",
    "copy_differs": "The rows that were written do not have the fingerprint that was checked. Promote again.",
}


class Failure(Struct, frozen=True):
    cause: Cause
    detail: str = ""  # dbt's own words, which may quote a row: for the terminal, never for the record

    @property
    def reason(self) -> str:
        """One of a fixed set of sentences, so it is fit for the record."""
        return REASONS[self.cause]
