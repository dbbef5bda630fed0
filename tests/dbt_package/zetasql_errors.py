"""Run in the `warehouses` environment. Reads tables and queries as JSON, and prints each query's error."""

import json
import sys

from zetasql.api import Analyzer, CatalogBuilder, TableBuilder
from zetasql.types import (
    AnalyzerOptions,
    LanguageOptions,
    ProductMode,
    TypeKind,
    ZetaSQLBuiltinFunctionOptions,
)

given = json.load(sys.stdin)
language = LanguageOptions.maximum_features()
language.product_mode = ProductMode.PRODUCT_EXTERNAL  # BigQuery's types only
catalog = CatalogBuilder("cases").with_builtin_functions(
    ZetaSQLBuiltinFunctionOptions(language_options=language)
)
for name, columns in given["tables"].items():
    table = TableBuilder(name)
    for column, kind in columns.items():
        table.add_column(column, TypeKind[f"TYPE_{kind.upper()}"])
    catalog.add_table(table.build())
analyzer = Analyzer(AnalyzerOptions(language_options=language), catalog.build())

errors = {}
for name, sql in given["queries"].items():
    try:
        analyzer.analyze_statement(sql)
        errors[name] = None
    except Exception as error:
        errors[name] = str(error)
json.dump(errors, sys.stdout)
