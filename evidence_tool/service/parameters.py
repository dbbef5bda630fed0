"""What each route takes. The names are those of the commands' flags, and any other is refused."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from evidence_tool.common import limits
from evidence_tool.common.times import parse_time

_NO_NUL = r"^[^\x00]*$"  # which PostgreSQL cannot store

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS, pattern=_NO_NUL)]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARS, pattern=_NO_NUL)]
Reason = Annotated[Text, Field(examples=["prices were in cents"])]
Asset = Annotated[Name, Field(description="A dataset's id or short name.", examples=["fct_orders"])]
Partition = Annotated[Name, Field(description="A partition's key, or a range.", examples=["2026-04-17"])]
Time = Annotated[Name, Field(description="With no zone, UTC.", examples=["2026-04-17T06:30:00Z"])]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS, description="The most items in one page.")]
EventId = Annotated[int, Field(ge=0, lt=2**31)]
Strict = Annotated[bool, Field(description="Accept only a release: no note, waiver or producer's word.")]


def moment(text: str | None) -> datetime | None:
    return None if text is None else parse_time(text)


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class GateQuery(Query):
    asset: list[Name] = Field(
        min_length=1,
        max_length=limits.NAMES_IN_REQUEST,
        description="A dataset, exposure:NAME or metric:NAME. May be repeated.",
        examples=[["fct_orders"]],
    )
    partition: Partition | None = None
    strict: Strict = False
    wait: Name | None = Field(
        None, description=f"Until all are usable, or for this long: at most {limits.WAIT_SECONDS}s."
    )
    as_of: Time | None = None
    columns: Text | None = Field(None, description="Answer for just these columns, with commas between them.")
    promoted: bool = Field(False, description="Answer for the promoted copy, not the working table.")


class ExplainQuery(Query):
    asset: Asset
    partition: Partition | None = None
    as_of: Time | None = None


class TrustQuery(Query):
    metric: list[Name] = Field(
        [], max_length=limits.NAMES_IN_REQUEST, description="May be repeated. Default: all."
    )
    partition: Partition | None = None
    strict: Strict = False
    as_of: Time | None = None
    by_column: bool = Field(False, description="A failure in columns that a metric does not read is a note.")


class DatasetsQuery(Query):
    partition: Partition | None = None
    namespace: Text | None = None
    after: Name | None = None
    limit: Limit = 100


class DatasetQuery(Query):
    asset: Asset
    partition: Partition | None = None
    after: Name | None = None
    limit: Limit = 100


class EventsQuery(Query):
    asset: Asset | None = None
    partition: Partition | None = None
    after: EventId | None = Field(None, description="The first events after this id. 0 is the start.")
    before: EventId | None = Field(None, description="Only events before this id.")
    limit: Limit = 100


class ReportQuery(Query):
    partition: Partition | None = None
    as_of: Time | None = None


class LineageQuery(Query):
    partition: Partition | None = None
    redact_sql: bool = False
    project: Name | None = Field(None, description="Show this project's metrics, from the ledger.")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    asset: Asset
    by: Name | None = Field(None, description="If it is given, it must be the token's name.")


class Registration(Body):
    namespace: Text | None = None
    owner: Text | None = None
    description: Text | None = None
    relation: Text | None = None
    columns: dict[Text, Text | None] = Field({}, description="Each column's type, or null.")
    partitioned: bool | None = None


class Beginning(Body):
    partition: Partition | None = None


class Statement(Beginning):
    reason: Text = ""


class WaiverRequest(Body):
    partition: Partition
    reason: Reason
    until: Time | None = None


class RecallRequest(Beginning):
    reason: Reason
    lift: bool = Field(False, description="The recall was a false alarm.")
