"""Takes each rule out of a copy of the evaluator, and sees whether the simulation notices.

Run: python -m tests.simulation.removals [WORD]...
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.tools import ROOT

# Each rule, with its module in verdict/, the code that holds it, and what takes that code's place.
RULES = {
    "a build copies its parents' failures": (
        "inheritance",
        "new = condensed(self._copied(reading))",
        "new = []",
    ),
    "a view shows its parents' failures": ("inheritance", "return condensed(shown)", "return []"),
    "a failure found later reaches earlier readers": (
        "inheritance",
        "taint.since <= reading.finished",
        "taint.failure.first_seen <= reading.finished",
    ),
    "a reader of an earlier, good version is not blocked": (
        "inheritance",
        "taint.since <= reading.finished",
        "True",
    ),
    "a fixed parent frees only later readers": (
        "inheritance",
        "and reading.started < taint.until",
        "and taint.is_open",
    ),
    "a rebuild from good rows ends the block": (
        "inheritance",
        "after = rewrite.applied_to(taint)\n",
        "after = taint\n",
    ),
    "reads_back widens what is read": (
        "definitions",
        'return "earlier" if asset.reads_back == "all" else asset.reads_back',
        "return 0",
    ),
    "a function passes on its parents": ("definitions", "if node in project.functions:", "if False:"),
    "an ephemeral model passes on its parents": (
        "definitions",
        "for parent in inner.parents]",
        "for parent in ()]",
    ),
    "a backfill has read later days": (
        "inheritance",
        "furthest_key or reading.labels[-1]",
        "reading.labels[-1]",
    ),
    "an incremental model may keep bad rows": (
        "inheritance",
        'if reading.kind == "unknown" and after is not taint',
        "if False",
    ),
    "a drifting parent may be bad since its last pass": (
        "check_faults",
        "_after(track.good_until, track.ran_at, at))",
        "at)",
    ),
    "a drifting parent was good up to its last pass": (
        "check_faults",
        "_after(track.good_until, track.ran_at, at))",
        "DAWN)",
    ),
    "a whole-table failure falls on each day that changed": (
        "check_faults",
        "for key, moment in changed.items()",
        "for key, moment in list(changed.items())[-1:]",
    ),
    "a whole-table failure spares the days that did not": (
        "check_faults",
        "or not (changed or again):",
        "or True:",
    ),
    "a pass ends a failure": ("timeline", "self._checks.end_those_passed(work, at)", "pass"),
    "only that day's pass ends a day's failure": (
        "check_faults",
        "        if key in passed:\n            return passed[key]",
        "        if passed:\n            return next(iter(passed.values()))",
    ),
    "a pass with no build between shows a change": (
        "check_faults",
        "errored or self._is_excused(fault, check, at)",
        "True",
    ),
    "a whole rebuild outdates a day's own checks": (
        "findings",
        'yield "rebuilt_since_checked"',
        "yield from ()",
    ),
    "a rebuild needs its checks": ("findings", 'yield "checks_not_run"', "yield from ()"),
    "a view changes with its parents": (
        "updating",
        "own += seen_through(view, lookback, changes.get(parent, ()))",
        "pass",
    ),
    "a waived ancestor is no clean release": (
        "evaluation",
        'self._add_cause("upstream_waived", taint)',
        "pass",
    ),
    "a waiver covers no other failure": (
        "taints",
        "taint.waivable_as in waiver.covers\n            and (taint.since",
        "True\n            or (taint.since",
    ),
    "a waiver ends at its time": ("evaluation", "grant.until > self._now and ", ""),
    "a TTL expires": ("evaluation", "if expires_at > self._now:", "if True:"),
    "a recall blocks": ("timeline", "self._builds.add_recall(fact)", "pass"),
    "only a build for the day ends a recall": (
        "build_faults",
        "ends = covered_by(recalled, set(keys) - {WHOLE})",
        "ends = True",
    ),
    "a lift frees": ("timeline", "self._builds.add_lift(fact)", "pass"),
    "a late fact is put in its place": (
        "updating",
        "replay = bool(steps) and steps[0].at <= state.newest",
        "replay = False",
    ),
    "a whole rebuild is no news for earlier days": (
        "evaluation",
        "    return own.source\n",
        "    return own.source + str(question.table.changed_at)\n",
    ),
    "a new fingerprint needs its checks": (
        "evidence",
        "        _apply_profile(question, evidence)\n",
        "        pass\n",
    ),
    "an equal fingerprint is no news": (
        "evaluation",
        "return own.profile.source or own.source",
        "return own.source",
    ),
}

_TESTS = [
    f"tests/simulation/test_{name}.py" for name in ("rare_histories", "histories", "year", "commands_agree")
]


def caught_by(folder, module, code, stand_in):
    """The first test that fails without the rule."""
    path = folder / "evidence_tool" / "verdict" / f"{module}.py"
    source = path.read_text(encoding="utf-8")
    if source.count(code) != 1:
        sys.exit(f"{module}.py no longer has `{code}` just once. Bring RULES up to date.")
    path.write_text(source.replace(code, stand_in), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", *_TESTS]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    path.write_text(source, encoding="utf-8")
    # Only an assertion counts: a crash would show that the removal was clumsy, and nothing else.
    failed = re.search(r"^FAILED \S+::(\w+)", output, re.MULTILINE)
    return failed[1] if failed and re.search("AssertionError|: assert ", output) else None


def main(words):
    chosen = {
        rule: removal for rule, removal in RULES.items() if not words or any(word in rule for word in words)
    }
    missed = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("evidence_tool", "schemas", "tests"):
            shutil.copytree(ROOT / part, folder / part)
        shutil.copy(ROOT / "pyproject.toml", folder)
        for rule, removal in chosen.items():
            test = caught_by(folder, *removal)
            missed += test is None
            print(f"{rule:<56}{test or 'MISSED'}", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} removals were caught")
    sys.exit(missed > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
