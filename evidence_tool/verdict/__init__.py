"""The evaluator: from facts and a moment in time to a decision. Pure, with no database and no clock.

docs/architecture.md explains how the modules fit together.
"""
