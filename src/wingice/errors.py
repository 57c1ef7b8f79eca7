"""The exception hierarchy. `wingice.codecs.problems` maps each class to an HTTP and a gRPC status."""


class WingiceError(Exception):
    """The base class. `code` is a stable identifier for programs; the message may change."""

    code = "internal"


class InvalidInput(WingiceError):
    """The caller's input is invalid. Retrying it unchanged fails again."""

    code = "invalid_input"


class InvalidConditions(InvalidInput):
    code = "invalid_conditions"


class InvalidImage(InvalidInput):
    code = "invalid_image"


class TooLarge(InvalidInput):
    code = "too_large"


class NotFound(InvalidInput):
    code = "not_found"


class TooSlow(WingiceError):
    """The request body was not received before the read timeout."""

    code = "too_slow"


class Unauthenticated(WingiceError):
    code = "unauthenticated"


class Forbidden(WingiceError):
    code = "forbidden"


class RateLimited(WingiceError):
    code = "rate_limited"


class Unavailable(WingiceError):
    """A dependency is temporarily unavailable. The request may be retried."""

    code = "unavailable"


class Overloaded(Unavailable):
    code = "overloaded"


class DeadlineExceeded(Unavailable):
    code = "deadline_exceeded"


class SetupError(WingiceError):
    """The installation or configuration is invalid, such as a missing encoder or a port in use."""

    code = "setup"
