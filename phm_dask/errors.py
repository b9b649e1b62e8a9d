"""The one exception that users are meant to see."""


class PhmError(ValueError):
    """A problem that the user can fix. The message is one line, and names the file or setting."""
