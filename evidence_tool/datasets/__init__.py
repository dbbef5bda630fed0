"""Asking about datasets, and speaking of them: the gate, trust, producers, waivers, recalls and repairs."""
