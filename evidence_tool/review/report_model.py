"""What a report holds. The page reads it as JSON, so add fields and never rename one."""

from collections.abc import Hashable
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.store.verify import Verification
from evidence_tool.verdict.evaluation import Verdict

T = TypeVar("T", bound=Hashable)

# What the calendar shows on a cell beside its verdict. `was_shut` is `was_blocked`, for a partition that had
# been released and was shut only with the whole table, by the failure of a later partition's run.
Mark = Literal[
    "was_blocked", "was_shut", "on_waiver", "restated", "promoted", "behind", "bad_copy", "tampered"
]


class Pool(Generic[T]):
    """Numbers each distinct value, so that the page holds it once."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}
        self.values: list[T] = []

    def __call__(self, value: T) -> int:
        number = self.numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """One line of a cell's history."""

    at: str
    kind: str
    text: str
    by: str | None = None
    run_id: str | None = None
    partition: str | None = None  # where it is about a coarser one than the cell's
    recorded_at: str | None = None  # where the ledger learned of it much later


class CopyState(Struct, frozen=True, gc=False):
    """A partition's promoted copy. `waiting` can be promoted now, and `held` is not usable yet."""

    state: Literal["promoted", "waiting", "held", "bad"]
    verdict: Verdict  # that of `gate --promoted`
    reason: str
    since: str | None
    behind: bool  # the working table has a version that the copy has not


class Story(Struct, frozen=True, omit_defaults=True, gc=False):
    """What led to a cell's verdict, and what to do about it. Each `int` is a number in `values`."""

    history: tuple[int, ...] = ()
    marks: tuple[Mark, ...] = ()
    upstream: tuple[int, ...] = ()
    findings: tuple[str, ...] = ()  # those that neither the reason nor the checks show
    commands: tuple[int, ...] = ()
    facts: tuple[tuple[str, str | None], ...] = ()  # those of its record that no other cell shares
    copy: CopyState | None = None
    problems: tuple[str, ...] = ()  # what `verify` found in the evidence behind it


class Cell(Struct, array_like=True, omit_defaults=True, gc=False):
    """One asset at one partition. Each `int` but `rows` is a number in the report's `values`."""

    verdict: Verdict
    reason: int
    facts: int
    checks: list[int] = []
    finished_at: str | None = None
    rows: int | None = None
    null_rate: float | None = None
    story: int | None = None
    build: int | None = None
    expected_rows: tuple[float, float] | None = None
    expected_null_rate: tuple[float, float] | None = None

    def amend(self, pool: Pool[Any], **additions: tuple[Any, ...]) -> None:
        """Add to the lists of its story."""
        story = Story() if self.story is None else pool.values[self.story]
        merged = {name: tuple(dict.fromkeys(getattr(story, name) + new)) for name, new in additions.items()}
        self.story = pool(replace(story, **merged))


class Row(Struct):
    id: str
    name: str
    kind: str
    namespace: str
    owner: str | None
    description: str
    partitioned: bool
    cells: list[Cell | None]  # by `keys`; only one where it is not partitioned; None for no evidence
    keyless: bool = False  # it could have partitions, and has only been run with none
    families: list[str] | None = None  # the kinds of key that it has, where the report has others too
    parts: dict[str, Cell] = {}  # the hours of its days, or the days of its months
    promoted_to: str | None = None


class Use(Struct, frozen=True):
    """A consumer's run, as far as it relied on one partition of one asset."""

    consumer: str
    at: str
    status: str
    asset: str
    partition: str
    run_id: str | None
    waived: bool


class Incident(Struct):
    """One root cause, from when it was found until all that it reached was rebuilt."""

    asset: str
    partitions: list[str]
    causes: list[str]
    state: Literal["open", "waived", "waiting", "ended", "false_alarm"]
    found_at: str
    fixed_at: str | None
    seconds: int  # until it was fixed, or so far
    bad_since: str | None = None
    seconds_to_end: int | None = None  # until the last descendant was rebuilt
    reached: dict[str, list[str]] = {}  # each asset in the report, with its partitions
    waiting: list[str] = []  # the descendants that still hold the bad rows
    uses: list[Use] = []


class Report(Struct):
    title: str
    written_at: str
    keys: list[str]
    assets: list[Row]
    metrics: list[dict[str, Any]] | None  # None where no semantic model was at hand
    waivers: list[dict[str, Any]]
    verification: Verification
    values: list[Any]
    exposures: list[dict[str, Any]] = []
    incidents: list[Incident] = []
    families: list[str] = []  # of each key
    children: dict[str, list[str]] = {}
    left_out: list[str] = []  # a sentence for each kind of partition that is on record and not shown
    verified_all: bool = True  # else only what is shown was verified
    as_of: str | None = None
    options: list[str] = []  # which make a command work in this workspace
