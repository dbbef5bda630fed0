"""How a delivery can fail. No message quotes an address, a header or an answer: any may hold a secret."""

_LONGEST_PAUSE = 30


class TargetError(Exception):
    """The target cannot be served until someone fixes something. Its cursor stays where it is."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnavailableError(TargetError):
    """Down, slow or overloaded: worth another try."""

    def __init__(self, message: str, status: int | None = None, retry_after: int = 0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after

    def pause(self, failures: int) -> int:
        """The seconds before the next attempt, after so many earlier failures."""
        return min(max(1 << failures, self.retry_after), _LONGEST_PAUSE)


class RefusedError(TargetError):
    """The target does not take this message, and may well take others."""


class BusyError(TargetError):
    """The target will take this message once it has dealt with the one before."""


class PassedOverError(TargetError):
    """Nothing in the target listens for this message. It is given up, and the outcome says so."""
