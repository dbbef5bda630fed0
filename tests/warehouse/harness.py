"""A scratch dbt project as the warehouse package sees it."""

import json
from dataclasses import dataclass

from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.process import Dbt
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.profiles import PartitionProfile, ProfileRequest, take_profiles
from evidence_tool.warehouse.promotion import PromotionRequest, promote
from tests.support.dbt import Project

RUN_SQL = """
{% macro run_sql(statements) %}
    {% set answers = [] %}
    {% for sql in statements %}
        {% set rows = [] %}
        {% for row in run_query(sql) or [] %}
            {% do rows.append(row.values() | map('string') | list) %}
        {% endfor %}
        {% do answers.append(rows) %}
    {% endfor %}
    {% if target.type == 'postgres' %}{% do run_query('commit') %}{% endif %}
    {{ print('answers: ' ~ tojson(answers)) }}
{% endmacro %}
"""


class CountedDbt(Dbt):
    def __init__(self, program):
        super().__init__(str(program), {})
        self.commands = []

    def run(self, arguments, *rest):
        self.commands.append(arguments[0])
        return super().run(arguments, *rest)


@dataclass
class Site:
    project: Project

    def build(self, models, *args):
        self.project.write("macros/run_sql.sql", RUN_SQL)
        for name, sql in models.items():
            self.project.write(f"models/{name}.sql", sql)
        run = self.project.dbt("build", *args)
        assert run.code == 0, run.output
        self.assets = {
            asset.name: asset
            for asset in read_manifest(self.project.folder / "target").project.assets.values()
        }
        return self

    def connect(self, *words):
        folder = self.project.folder
        arguments = DbtArguments(["--profiles-dir", str(folder), *words], folder, None)
        self.dbt = CountedDbt(self.project.program())
        return Connection(self.dbt, folder, arguments.target_dir, arguments.connection_options())

    def request(self, name, *args, **settings):
        return ProfileRequest(self.assets[name].id, self.assets[name].relation, *args, **settings)

    def profile(self, requests, *words):
        """Results under the names that the requests have."""
        return dict(zip(requests, take_profiles(self.connect(*words), list(requests.values())), strict=True))

    def promotion(self, name, profile, keys, schema, **settings):
        """A request to copy `keys` as the profile found them."""
        copy = {key: profile.partitions.get(key, PartitionProfile()).fingerprint for key in keys}
        asset = self.assets[name]
        return PromotionRequest(asset.id, asset.relation, schema, profile.partitioning, copy, **settings)

    def promote(self, requests, *words):
        return dict(zip(requests, promote(self.connect(*words), list(requests.values())), strict=True))

    def sql(self, *statements):
        """The rows of each statement, as text."""
        run = self.project.dbt("run-operation", "run_sql", "--args", json.dumps({"statements": statements}))
        assert run.code == 0, run.output
        return json.loads(run.output.partition("answers: ")[2].splitlines()[0])
