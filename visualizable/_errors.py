"""The library's own exception and warning."""


class VisualizableError(Exception):
    """Input that cannot be used. The message names the cause."""


class VisualizableWarning(UserWarning):
    """A name could not be given or kept. The build goes on."""
