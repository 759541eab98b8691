"""Every exception and warning that ficpy raises."""


class FicpyError(Exception):
    """Base class of all ficpy errors."""


class FormulaError(FicpyError, ValueError):
    """The formula cannot be read, or names something that is not in the data."""


class DataError(FicpyError, ValueError):
    """A column holds values that the model cannot use."""


class FocusError(FicpyError, ValueError):
    """The focus cannot be evaluated in this model."""


class OptionError(FicpyError, ValueError):
    """An option has a value that is unknown, or that does not fit the other options."""


class NotIdentifiedError(FicpyError, ValueError):
    """The data cannot determine the coefficients that the request needs."""


class LimitError(FicpyError, ValueError):
    """The request is past a documented limit of size or nesting."""


class REngineError(FicpyError, RuntimeError):
    """R, or one of its packages, is missing or has failed. The message gives the cure."""


class MissingExtraError(FicpyError, ImportError):
    """An optional library is not installed."""


class FicpyWarning(UserWarning):
    """Base class of all ficpy warnings."""
