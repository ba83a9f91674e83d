"""The base of all errors that users can act on. It lives here because restraints/ imports nothing else of ours."""


class HHModelError(Exception):
    """Anything that a front end shows as one line, without a traceback."""


class NetworkError(HHModelError, ValueError):
    """A folder of networks cannot be used."""
