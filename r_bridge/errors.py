"""Every exception and warning that the bridge raises."""


class RBridgeError(Exception):
    """Base class of all bridge errors."""


class RUnavailableError(RBridgeError, RuntimeError):
    """R, rpy2 or an R package cannot be used here. The message gives the cure."""


class RInputError(RBridgeError, ValueError):
    """An argument is refused before it reaches R."""


class RError(RBridgeError, RuntimeError):
    """R stopped with an error."""


class RWarning(UserWarning):
    """R gave a warning."""
