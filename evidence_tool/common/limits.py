"""Limits on input, set well above real use. docs/limits.md lists them."""

MIB = 1 << 20

ARTIFACT_BYTES = 2048 * MIB
MODEL_BYTES = 128 * MIB
CONFIG_BYTES = 4 * MIB
RECORD_BYTES = 64 * MIB
KEY_BYTES = MIB
NESTING = 100
ALIAS_VALUES = 1_000_000
EXPRESSION_CHARS = 100_000
PARTITIONS_IN_RANGE = 10_000
PROFILED_PARTITIONS = 100_000
READS_BACK = 1000  # more partitions count as all
PARTITION_KEY_CHARS = 500
RECORDS_IN_RUN = 1_000_000  # assets times partitions
RECORDS_AT_ONCE = 20_000  # a larger run is judged and stored in parts of this size
REPORT_CELLS = 1_000_000
