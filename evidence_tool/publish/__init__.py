"""Telling outside systems what the ledger knows: a module for each, and what they share."""
