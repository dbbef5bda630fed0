"""What evidence.yml can say. schemas/evidence_config.schema.json describes each field."""

import graphlib
from collections.abc import Callable, Mapping
from datetime import timedelta

from msgspec import Struct

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import Grain
from evidence_tool.verdict.policy import Rule


class Consumer(Struct, frozen=True):
    needs: tuple[str, ...]
    command: tuple[str, ...]
    strict: bool = False
    produces: tuple[str, ...] = ()
    grain: Grain | None = None
    retries: int = 0
    retry_delay: timedelta = timedelta(0)
    timeout: timedelta | None = None
    deadline: timedelta | None = None
    after_promotion: bool = False


class Lakehouse(Struct, frozen=True):
    catalog: str
    properties: dict[str, str] = {}
    tables: dict[str, str] = {}
    timeout: timedelta = timedelta(seconds=30)
    databases: tuple[str, ...] = ()


class TargetSettings(Struct, frozen=True, tag_field="type"):
    """A target of `publish`. Its `type` is the name of a module in evidence_tool.publish."""

    url: str | None = None
    url_env: str | None = None
    token_env: str | None = None
    datasets: tuple[str, ...] = ()
    names: dict[str, str] = {}
    timeout: timedelta = timedelta(seconds=30)
    retries: int = 3

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class AirflowSettings(TargetSettings, frozen=True, tag="airflow"):
    username_env: str | None = None
    password_env: str | None = None


class DagsterSettings(TargetSettings, frozen=True, tag="dagster"):
    pass


class OpenLineageSettings(TargetSettings, frozen=True, tag="openlineage"):
    endpoint: str = "api/v1/lineage"
    namespace: str | None = None
    dataset_namespace: str = "dbt"


class WebhookSettings(TargetSettings, frozen=True, kw_only=True, tag="webhook"):
    secret_env: str
    events: tuple[str, ...] = ("ready", "failed", "skipped", "expired", "alert")


class Route(Struct, frozen=True):
    """Another channel, for the datasets that have one of these owners and one of these tags."""

    url_env: str
    owner: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()


class SlackSettings(TargetSettings, frozen=True, tag="slack"):
    routes: tuple[Route, ...] = ()
    events: tuple[str, ...] = ("ready", "failed", "skipped", "alert")


class Config(Struct, frozen=True):
    policy: tuple[Rule, ...] = ()
    consumers: dict[str, Consumer] = {}
    alert_command: tuple[str, ...] = ()
    lakehouse: Lakehouse | None = None
    status_schema: str | None = None
    publish: dict[
        str, AirflowSettings | DagsterSettings | OpenLineageSettings | SlackSettings | WebhookSettings
    ] = {}


def consumer_order(consumers: Mapping[str, Consumer], identify: Callable[[str], str]) -> list[str]:
    """The consumers' names, each after those that feed it. `identify` gives a dataset's one name."""
    producers: dict[str, list[str]] = {}
    for name, consumer in consumers.items():
        for dataset in consumer.produces:
            producers.setdefault(identify(dataset), []).append(name)
    feeds = {
        name: [producer for dataset in consumer.needs for producer in producers.get(identify(dataset), ())]
        for name, consumer in consumers.items()
    }
    try:
        return list(graphlib.TopologicalSorter(feeds).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise EvidenceError(
            f"The consumers form a cycle: {cycle}. Change a `needs` or a `produces`."
        ) from error
