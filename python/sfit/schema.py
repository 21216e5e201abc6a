# Generated from the schemas in docs/schema. To update: UPDATE_DOCS=1 cargo test
from __future__ import annotations

from typing import Any, Literal, TypedDict

from ._record import Printable, Record, json_key

Command = Literal[
    "sbatch",
    "salloc",
    "srun",
]


class RequestKeys(TypedDict, total=False):
    command: Command | None
    "`sbatch` unless given. The others have no script."
    env: dict[str, str] | None
    "The variables that the command is run with."
    groups: list[str] | None
    "That user's groups, the primary one first."
    id: Any
    "Copied to the report."
    job: dict[str, Any] | None
    "The job of slurmrestd's submit body, in place of `args`."
    jobs: list[dict[str, Any]] | None
    "The components of a heterogeneous job in slurmrestd's submit body."
    uid: int | None
    "That user's number."
    user: str | None
    "Who submits."
    work_dir: str | None
    "The folder that the command is run in."


class Adjustment(Record):
    "One option, changed."
    component: int | None = json_key()
    "The component of a heterogeneous job, from 0."
    from_: str | None = json_key()
    "Null if it was not given, and empty if it takes no value."
    option: str = json_key()
    "Such as `--cpus-per-task`."
    rule: str = json_key()
    to: str | None = json_key()
    "Null if it is removed, and empty if it takes no value."
    why: str = json_key()


class Allocation(Record):
    "Totals for the job, or for one task of an array."
    account: str | None = json_key()
    billing: int = json_key()
    cpus: int = json_key()
    cpus_per_task: int = json_key()
    gres: dict[str, int] = json_key()
    "Consumed GRES, by name without type."
    memory_mib: int = json_key()
    "0 where memory is not consumable."
    nodes: int = json_key()
    partition: str = json_key()
    pn_min_cpus: int = json_key()
    "The least CPUs on each node."
    qos: str | None = json_key()
    tasks: int = json_key()
    time_limit_minutes: int | None = json_key()
    "Null if unlimited."


Verdict = Literal[
    "runs",
    "waits",
    "unknown",
    "blocked",
    "refused",
]


class Outcome(Record):
    allocation: Allocation | None = json_key(Allocation)
    detail: str | None = json_key()
    "The line that sbatch prints above the error."
    error: str | None = json_key()
    "The controller's text after \"Batch job submission failed: \", or sbatch's own complaint."
    reason: str | None = json_key()
    "The reason that squeue will show."
    starts_at: str | None = json_key()
    "The same as a time on the cluster, such as `2027-01-05T20:10:00+01:00`."
    starts_in_minutes: int | None = json_key()
    "For a job that waits: when backfill would plan it, if running jobs use all their time.\nAbsent if it waits for something that has no known end. For a snapshot, from when that was taken."
    verdict: Verdict = json_key()


class Cost(Record):
    "The most that a job is charged, which is if it uses all its time."
    array_tasks: int | None = json_key()
    billing_hours: float = json_key()
    "The billing times the hours, for every task of an array."
    billing_hours_left: float | None = json_key()
    "What running jobs will leave of the tightest budget on billing, if there is one and its use is known."


Code = Literal[
    "unknown-option",
    "ambiguous-option",
    "missing-value",
    "invalid-value",
    "invalid-directive",
    "typographic-character",
    "empty-script",
    "no-interpreter",
    "byte-order-mark",
    "nul-byte",
    "dos-line-breaks",
    "conflicting-options",
    "missing-option",
    "inconsistent-counts",
    "request-too-large",
    "directive-after-command",
    "misspelled-directive",
    "idle-directive",
    "shell-variable-in-directive",
    "misread-option",
    "environment-overrides-script",
    "hint-from-environment",
    "option-given-twice",
    "hint-ignored",
    "fewer-tasks-than-nodes",
    "memory-without-unit",
    "option-after-script",
    "unknown-field",
    "plugin-option",
    "not-utf8",
    "missing-field",
    "unknown-partition",
    "no-partition",
    "partition-closed",
    "partition-too-small",
    "node-limit",
    "time-limit",
    "memory-limit",
    "bad-node-list",
    "bad-constraint",
    "bad-license",
    "bad-gres",
    "bad-array",
    "bad-count",
    "unknown-reservation",
    "reservation-denied",
    "reservation-too-small",
    "dependency-failed",
    "deadline",
    "too-much-memory",
    "too-many-cpus",
    "cpus-for-memory",
    "not-enough-gres",
    "no-node-fits",
    "too-few-nodes",
    "no-layout",
    "topology",
    "components-clash",
    "account-denied",
    "qos-denied",
    "accounting-limit",
    "busy",
    "deferred",
    "reserved",
    "deadline-at-risk",
    "preempts",
    "preemptible",
    "fewer-cpus",
    "less-memory",
    "more-nodes",
    "more-cpus",
    "whole-cores",
    "all-memory",
    "array-over-budget",
    "memory-just-over",
    "gres-not-allocated",
    "step-refused",
    "step-waits",
    "step-hangs",
    "step-more-tasks",
    "no-launcher",
    "no-wait",
    "torchrun-counts",
    "output-folder",
    "out-of-memory",
    "out-of-time",
    "job-failed",
    "little-used",
    "needs-time-limit",
    "cli-filter-refused",
    "job-submit-refused",
    "job-submit-failed",
    "job-submit-failed-silently",
    "job-submit-returns-nothing",
    "job-submit-unknown-name",
    "job-submit-needs-stub",
    "job-submit-stopped",
    "job-submit-not-loaded",
    "policy-refused",
    "policy-warning",
    "memory-ledger",
    "cpu-ledger",
    "gres-ledger",
    "real-memory-unset",
    "default-unmet",
    "default-memory-too-high",
    "no-default-memory",
    "memory-not-consumable",
    "memory-stranded",
    "max-memory-mixed",
    "unknown-key",
    "no-backfill",
    "no-time-limit",
    "limits-not-enforced",
    "gres-type-missing",
    "gres-missing",
    "gres-unused",
    "gres-conf-invalid",
    "job-submit-unused",
    "job-submit-closes-partition",
    "job-submit-routes-nowhere",
    "job-submit-depends-on-order",
    "job-submit-test-never-true",
    "job-submit-refuses-updates",
    "job-submit-misreads-memory",
    "job-submit-runs-users-text",
    "job-submit-formats-users-text",
    "job-submit-misses-gpus",
    "job-submit-depends-on-release",
    "other-cluster",
    "crashes-controller",
    "hidden-filter",
    "site-incomplete",
]


class Measure(Record):
    "One resource of one node."
    asked: int | None = json_key()
    "What the job needs, where that is more than is free."
    capacity: int | None = json_key()
    "Null for what is not an amount."
    resource: str = json_key()
    "`cpus`, `memory`, `tmp`, `sockets`, `cores`, `threads`, `features`, `state`, or a GRES."
    short: bool = json_key()
    used: int | None = json_key()
    "Held by other jobs."


class NodeRow(Record):
    "Some identical nodes."
    count: int = json_key()
    names: str = json_key()
    "A host list."
    resources: list[Measure] = json_key(Measure)


class Span(Record):
    end: int = json_key()
    start: int = json_key()


class Place(Record):
    "Where something was typed."
    column: int | None = json_key()
    file: str | None = json_key()
    index: int | None = json_key()
    key: str | None = json_key()
    line: int | None = json_key()
    source: str | None = json_key()
    span: Span = json_key(Span)
    "The bytes of `text` that are meant."
    text: str = json_key()
    "The line, the words or the assignment."
    variable: str | None = json_key()


Severity = Literal[
    "note",
    "error",
    "warning",
]


class Diagnostic(Record):
    as_written: bool = json_key(absent=bool)
    "True if it is about the request as written, and the adjustments cure it."
    code: Code = json_key()
    component: int | None = json_key()
    "The component of a heterogeneous job, from 0."
    help: str | None = json_key()
    "What to do about it."
    label: str | None = json_key()
    "A few words on what is wrong at that place."
    message: str = json_key()
    nodes: list[NodeRow] = json_key(NodeRow, absent=list)
    "How each kind of node in the partition measures up, nearest first."
    numbers: dict[str, int] = json_key(absent=dict)
    "The figures in the message. Memory is in MiB and time in minutes."
    place: Place | None = json_key(Place)
    rule: str | None = json_key()
    "The rule of a policy that says it."
    severity: Severity = json_key()


class ArrayPart(Record):
    "One of the arrays that together have the tasks of one too large."
    array: str = json_key()
    "For `--array`."
    offset: int = json_key()
    "What the script must add to `SLURM_ARRAY_TASK_ID`."


class Change(Record):
    "One option, changed."
    component: int | None = json_key()
    "The component of a heterogeneous job, from 0."
    from_: str | None = json_key()
    "Null if it was not given, and empty if it takes no value."
    option: str = json_key()
    "Such as `--cpus-per-task`."
    to: str | None = json_key()
    "Null if it is removed, and empty if it takes no value."


class Sacrifice(Record):
    "Something that the request had and a fix has not."
    message: str = json_key()
    "It completes \"the fix gives up ...\"."
    what: str = json_key()
    "`cpus`, `memory`, `gpus`, `gpu-type`, `time`, `licenses`, `constraint`, `array-tasks`, `no-preemption`,\n`script` or, in `sfit why`, `dependency`."


class Fix(Record):
    "What to submit."
    allocation: Allocation = json_key(Allocation)
    args: list[str] = json_key()
    "sbatch's words, to use beside the script: the user's own where nothing was changed."
    arrays: list[ArrayPart] = json_key(ArrayPart, absent=list)
    "Where it splits an array: the arrays to submit one after another. `args` has the first."
    body: Any = json_key()
    "The submit body, for a request that came as one of slurmrestd's."
    changes: list[Change] = json_key(Change, absent=list)
    cost: Cost | None = json_key(Cost)
    env: dict[str, str] | None = json_key()
    "The environment, only if it must change."
    gives_up: list[Sacrifice] = json_key(Sacrifice, absent=list)
    "Empty if it does the same work."
    gpu_types: list[str] = json_key(absent=list)
    "The types of the GPUs that it gets."
    script: str | None = json_key()
    "The script, only if it must change."
    starts_at: str | None = json_key()
    "The same as a time on the cluster, such as `2027-01-05T20:10:00+01:00`."
    starts_in_minutes: int | None = json_key()
    "For a job that waits: when backfill would plan it, if running jobs use all their time.\nAbsent if it waits for something that has no known end. For a snapshot, from when that was taken."
    summary: str = json_key()
    "What to change, in a line."
    verdict: Verdict = json_key()
    "`runs` or `waits`."


class ScriptEdit(Record):
    "An assignment that changed the job."
    field: str = json_key()
    "A field of `job_desc`, or an option that cli_filter.lua set, such as `--time`."
    file: str | None = json_key()
    from_: Any = json_key()
    "Null if it was not set."
    line: int | None = json_key()
    to: Any = json_key()
    "Null if it is no longer set."


class ScriptActivity(Record):
    edits: list[ScriptEdit] = json_key(ScriptEdit)
    "In order."
    log: list[str] = json_key()
    "What it logged or printed."


class PartitionOutcome(Record):
    allocation: Allocation | None = json_key(Allocation)
    detail: str | None = json_key()
    "The line that sbatch prints above the error."
    error: str | None = json_key()
    "The controller's text after \"Batch job submission failed: \", or sbatch's own complaint."
    partition: str = json_key()
    reason: str | None = json_key()
    "The reason that squeue will show."
    starts_at: str | None = json_key()
    "The same as a time on the cluster, such as `2027-01-05T20:10:00+01:00`."
    starts_in_minutes: int | None = json_key()
    "For a job that waits: when backfill would plan it, if running jobs use all their time.\nAbsent if it waits for something that has no known end. For a snapshot, from when that was taken."
    verdict: Verdict = json_key()


StepVerdict = Literal[
    "runs",
    "waits",
    "refused",
    "unchecked",
]


class Step(Record):
    "One `srun` inside the allocation."
    error: str | None = json_key()
    "What srun prints when it is refused."
    line: int = json_key()
    "In the script, from 1."
    nodes: int | None = json_key()
    tasks: int | None = json_key()
    "How many times the program runs; null unless the step starts."
    verdict: StepVerdict = json_key()


class Report(Printable):
    "What Slurm will do with one request, and what to do about it."
    adjustments: list[Adjustment] = json_key(Adjustment, absent=list)
    "Changes that keep what the user meant. They are already in `args`."
    allocation: Allocation | None = json_key(Allocation)
    args: list[str] = json_key()
    "sbatch's words, to use beside the script: the user's own where nothing was changed."
    as_written: Outcome | None = json_key(Outcome)
    "What would become of the request without the adjustments, when there are some."
    body: Any = json_key()
    "The submit body, for a request that came as one of slurmrestd's."
    components: list[Outcome] = json_key(Outcome, absent=list)
    "What becomes of each component of a heterogeneous job."
    cost: Cost | None = json_key(Cost)
    "For a job that starts and has a time limit."
    detail: str | None = json_key()
    "The line that sbatch prints above the error."
    diagnostics: list[Diagnostic] = json_key(Diagnostic, absent=list)
    "The cause first, if the job does not start."
    env: dict[str, str] | None = json_key()
    "The environment, only if it must change."
    error: str | None = json_key()
    "The controller's text after \"Batch job submission failed: \", or sbatch's own complaint."
    fixes: list[Fix] = json_key(Fix, absent=list)
    "Other requests that would start, best first. They change what the user meant, so none is applied."
    id: Any = json_key()
    "The request's `id`, unchanged."
    job_submit: ScriptActivity | None = json_key(ScriptActivity)
    "What the site's job_submit.lua changes and logs."
    messages: list[str] = json_key(absent=list)
    "What the site's job_submit.lua tells the user."
    partitions: list[PartitionOutcome] = json_key(PartitionOutcome, absent=list)
    "Where several partitions are listed, what would become of the request in each alone."
    reason: str | None = json_key()
    "The reason that squeue will show."
    script: str | None = json_key()
    "The script, only if it must change."
    slurm: str = json_key()
    "The Slurm release that the prediction is for."
    starts_at: str | None = json_key()
    "The same as a time on the cluster, such as `2027-01-05T20:10:00+01:00`."
    starts_in_minutes: int | None = json_key()
    "For a job that waits: when backfill would plan it, if running jobs use all their time.\nAbsent if it waits for something that has no known end. For a snapshot, from when that was taken."
    steps: list[Step] = json_key(Step, absent=list)
    "Each `srun` in the script, in order, if the job starts."
    text: str = json_key()
    "The report as `sfit check` prints it. Only with `sfit filter --like-check`, and in Python."
    unchecked: list[str] = json_key(absent=list)
    "What could change the answer and was not available."
    verdict: Verdict = json_key()
