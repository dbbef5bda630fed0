"""Record files, and the ledger that indexes them."""
