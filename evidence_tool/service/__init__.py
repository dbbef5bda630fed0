"""The HTTP API and its client. `client`, `messages` and `tokens` work without the extra `server`."""
