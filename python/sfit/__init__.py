"""What Slurm will do with a job, before you submit it.

    report = sfit.check(["-n", "64", "--mem=8G"], site="demo")
    print(report.verdict, report.args)

For many requests, keep a `Checker`. Every answer comes from the `sfit` program.
"""

from ._checker import Checker, Options, Request, check
from ._errors import Error, InvalidRequest
from .schema import Adjustment, Allocation, Code, Diagnostic, Fix, Outcome, Report, Step, Verdict

__all__ = [
    "Adjustment",
    "Allocation",
    "Checker",
    "Code",
    "Diagnostic",
    "Error",
    "Fix",
    "InvalidRequest",
    "Options",
    "Outcome",
    "Report",
    "Request",
    "Step",
    "Verdict",
    "check",
]
