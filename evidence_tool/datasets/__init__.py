"""Dataset states, and what depends on them: the gate, consumers, waivers and backfill."""
