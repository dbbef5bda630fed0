"""The errors that users see. Each message names the file, the cause and the remedy."""


class EvidenceError(Exception):
    """Unusable input or usage. The command line prints the message and exits 2."""


class ModelError(EvidenceError):
    """A semantic model or ontology that cannot be used. `code` says which kind of fault it is."""

    def __init__(self, message: str, code: str = "model") -> None:
        super().__init__(message)
        self.code = code


class MissingExtraError(EvidenceError):
    """A feature whose optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the `{extra}` extra. "
            f'In a checkout of evidence_tool, run: pip install ".[{extra}]"'
        )
