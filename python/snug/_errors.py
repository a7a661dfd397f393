"""The library's statuses, as exceptions."""


class SnugError(Exception):
    """Something broke while a job ran."""


class BadInputError(SnugError, ValueError):
    """A setting, a table or a saved run is at fault."""


class DoesNotFitError(SnugError):
    """There is too little memory, or the named device or engine cannot be used."""


def error_for(status: int, message: str) -> SnugError:
    return {2: BadInputError, 3: DoesNotFitError}.get(status, SnugError)(message)
