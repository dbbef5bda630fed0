name: run_evidence
version: "0.2.0"
config-version: 2
require-dbt-version: [">=1.10.5", "<3.0.0"]

# Everything below is for the example shop. A project that installs this package has a profile
# of its own, so it gets the macros and nothing else.
profile: run_evidence_example

model-paths: ["{{ 'models' if target.profile_name == 'run_evidence_example' else 'none' }}"]
seed-paths: ["{{ 'seeds' if target.profile_name == 'run_evidence_example' else 'none' }}"]
test-paths: ["{{ 'tests/singular' if target.profile_name == 'run_evidence_example' else 'none' }}"]

vars:
  partition_key: "2026-04-17"

flags:
  send_anonymous_usage_stats: false
