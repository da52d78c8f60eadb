"""The error for problems that the user can put right."""


class UsageError(ValueError):
    """Bad input or an unsuitable machine. The command line prints the message alone."""
