"""The parts of a manifest node that are decoded. Any key may be missing or null."""

from typing import Any

from msgspec import Raw, Struct, field

NULL = Raw(b"null")


class Meta(Struct, gc=False, frozen=True):
    partition_column: Any = None
    partitioned: Any = None
    namespace: Any = None
    owner: Any = None
    iceberg_table: Any = None
    snapshot_id: Any = None
    dagster: Any = None
    builds_by_partition: Any = None
    reads_back: Any = None


class Config(Struct, gc=False, frozen=True):
    enabled: Any = True
    materialized: str | None = None
    schema: Any = None
    incremental_strategy: str | None = None
    batch_size: str | None = None
    event_time: Any = None
    unique_key: Any = None
    partition_by: Any = None
    location: Any = None
    full_refresh: Any = None
    post_hook: Raw = field(default=NULL, name="post-hook")
    meta: Meta | None = None


class DependsOn(Struct, gc=False):
    nodes: tuple[str, ...] | None = None
    macros: tuple[str, ...] | None = None


class Macro(Struct, gc=False):
    macro_sql: Raw = NULL
    depends_on: DependsOn | None = None


class Checksum(Struct, gc=False):
    checksum: str | None = None


class Column(Struct, gc=False):
    data_type: str | None = None


class Arguments(Struct, gc=False, frozen=True):
    model: Raw = NULL
    column_name: Any = None
    partition_column: Any = None


class TestMetadata(Struct, gc=False):
    name: str | None = None
    namespace: str | None = None
    kwargs: Arguments | None = None


class Age(Struct, gc=False):
    count: float | None = None
    period: str | None = None


class Freshness(Struct, gc=False):
    warn_after: Age | None = None
    error_after: Age | None = None


class External(Struct, gc=False):
    location: Any = None


class _AnyNode(Struct, gc=False):
    name: str | None = None
    depends_on: DependsOn | None = None

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.depends_on and self.depends_on.nodes) or ()


class Node(_AnyNode, gc=False):
    """Any node but a test."""

    version: Any = None
    source_name: str | None = None
    original_file_path: str | None = None
    patch_path: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    description: str | None = None
    group: str | None = None
    tags: tuple[str, ...] | None = None
    config: Config | None = None
    meta: Meta | None = None
    source_meta: Meta | None = None
    checksum: Checksum | str | None = None
    columns: dict[str, Column] | None = None
    freshness: Freshness | None = None
    external: External | None = None
    raw_code: Raw = NULL
    time_spine: Raw = NULL


class TestMeta(Struct, gc=False, frozen=True):
    columns: Any = None


class TestConfig(Struct, gc=False, frozen=True):
    enabled: Any = True
    meta: TestMeta | None = None
    severity: str | None = None
    where: Any = None
    fail_calc: Any = None
    error_if: Any = None


class TestNode(_AnyNode, gc=False):
    """A data test or a unit test. Most nodes are, so no more of them is decoded than is needed."""

    checksum: Checksum | str | None = None  # text for a unit test
    config: TestConfig | None = None
    meta: TestMeta | None = None
    refs: Raw = NULL
    compiled_code: Raw = NULL
    file_key_name: str | None = None
    attached_node: str | None = None
    test_metadata: TestMetadata | None = None
    tested_node_unique_id: str | None = None
