"""What can go wrong with a gallery."""

from bareface.core.errors import BarefaceError, InputError


class GalleryError(BarefaceError):
    """The gallery cannot be read or written just now. No change is left half made."""


class UnknownNameError(InputError):
    """Nobody is enrolled under a name."""


class RefusedError(BarefaceError):
    """A readable scan that `enroll` declines.

    `cause` is `poor_scan`, `unclear_who`, `contradicts`, `already_enrolled` or `other_settings`.
    """

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message, cause)
        self.cause = cause

    def __str__(self) -> str:
        return str(self.args[0])

    def to_json(self) -> dict[str, str]:
        return {"status": "refused", "reason": str(self), "cause": self.cause}
