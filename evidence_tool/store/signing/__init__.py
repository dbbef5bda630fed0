"""Ed25519 signatures on facts and archives, as in-toto statements in DSSE envelopes."""
