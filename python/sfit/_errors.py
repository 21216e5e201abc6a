class Error(Exception):
    """sfit could not do its job. The message says why. A job that Slurm would refuse is a report, not an error."""


class InvalidRequest(Error, ValueError):
    """What was given is not a request. The checker can still be used."""
