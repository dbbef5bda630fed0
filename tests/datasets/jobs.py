"""dbt jobs on fake artifacts, each at the workspace's own time, so that they mix with what people do."""

import evidence_tool as tool
from evidence_tool.store.view import reading
from tests.support.verdicts import edit_json

MON, TUE, WED, THU = (f"2026-04-{day}" for day in range(13, 17))
WEEK = f"{MON}..{WED}"


class Jobs:
    def __init__(self, workspace, artifacts):
        self.workspace, self.project, self.clock = workspace, artifacts, workspace.clock
        self.edit_manifest = lambda manifest: None

    def build(self, partition=None, select="", statuses=(), **settings):
        """`select` has the assets' names, with spaces between. A status is named as in `Artifacts`."""
        return self._record("build", ("model", "test"), partition, select, statuses, **settings)

    def run(self, partition=None, select="", statuses=(), **settings):
        return self._record("run", ("model",), partition, select, statuses, **settings)

    def test(self, partition=None, select="", statuses=(), **settings):
        return self._record("test", ("test",), partition, select, statuses, **settings)

    def load(self, name, partition):
        self.clock.advance(minutes=1)
        with tool.producing(self.workspace, name, partition):
            self.clock.advance(minutes=1)

    def waive(self, name, partition, **options):
        self.clock.advance(minutes=1)
        return tool.waive(self.workspace, name, partition, by="ana", reason="harmless", **options)

    def recall(self, name, partition, **options):
        self.clock.advance(minutes=1)
        return tool.recall(self.workspace, name, partition, by="ana", reason="wrong prices", **options)

    def says(self, name, partition=None):
        """The gate's verdict, and the reason codes that are worth a word."""
        (answer,) = tool.gate(self.workspace, name, partition)
        with reading(self.workspace) as view:
            codes = view.evaluator.answer(answer.asset, answer.partition).reason_codes
        return " ".join([answer.verdict, *(code for code in codes if code != "checks_passed")])

    def verdicts(self, name, partition=WEEK, **options):
        return " ".join(answer.verdict for answer in tool.gate(self.workspace, name, partition, **options))

    def follow(self, commands):
        """Do as the command lines say, with every result a good one."""
        for _, *words in commands:
            partition = words[words.index("--partition") + 1] if "--partition" in words else None
            if words[:2] == ["dataset", "ready"]:
                self.load(words[2], partition)
            elif words[0] == "build":
                names = (name.removeprefix("source:raw.") for name in words[words.index("--select") + 1 :])
                self.build(partition, " ".join(names), full_refresh="--full-refresh" in words)
            else:
                assert words[:2] == ["dataset", "begin"] or words[0] == "dispatch", words

    def _record(self, command, kinds, partition, select, statuses, relocate=False, **settings):
        results = self.project.passing(*kinds)
        if select:
            results = {name: results[name] for name in results if name.partition(":")[0] in select.split()}
        self.clock.advance(hours=1)
        folder = self.project.invoke(
            results | dict(statuses), command, partition, self.clock.now(), **settings
        )
        edit_json(folder / "manifest.json", self.edit_manifest)
        self.clock.advance(minutes=2)
        return tool.generate(self.workspace, [folder], relocate=relocate)


def plain(commands):
    """As they would be printed in the project's own folder."""
    lines = []
    for _, *words in commands:
        position = words.index("--project-dir")
        lines.append(" ".join(words[:position] + words[position + 2 :]))
    return lines
