//! What a job costs, and what a fix does to its work.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::Allocation;
use super::words::count;

/// The most that a job is charged, which is if it uses all its time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Cost {
    /// The billing times the hours, for every task of an array.
    pub billing_hours: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub array_tasks: Option<u32>,
    /// What running jobs will leave of the tightest budget on billing, if there is one and its use is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing_hours_left: Option<f64>,
}

impl Cost {
    /// `None` for a job with no time limit.
    pub(crate) fn of(held: &Allocation, array_tasks: Option<u32>, minutes_left: Option<u64>) -> Option<Self> {
        let hours = |minutes: f64| (minutes / 60.0 * 100.0).round() / 100.0;
        let each = held.billing as f64 * f64::from(held.time_limit_minutes?);
        Some(Self {
            billing_hours: hours(each * f64::from(array_tasks.unwrap_or(1))),
            array_tasks,
            billing_hours_left: minutes_left.map(|minutes| hours(minutes as f64)),
        })
    }

    /// Otherwise it is just the CPUs times the hours.
    pub(crate) fn is_worth_saying(&self, held: &Allocation) -> bool {
        self.array_tasks.is_some()
            || self.billing_hours_left.is_some()
            || held.billing != u64::from(held.cpus)
    }
}

/// `up to 96 billing-hours for 12 tasks, of 500 left`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let round = |hours: f64| if hours < 10.0 { hours } else { hours.round() };
        write!(f, "up to {} billing-hours", round(self.billing_hours))?;
        self.array_tasks.iter().try_for_each(|&tasks| write!(f, " for {}", count(tasks, "array task")))?;
        self.billing_hours_left
            .iter()
            .try_for_each(|&left| write!(f, ", of {} left in the budget", round(left)))
    }
}

/// Something that the request had and a fix has not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Sacrifice {
    /// `cpus`, `memory`, `gpus`, `gpu-type`, `time`, `licenses`, `constraint`, `array-tasks`, `no-preemption`,
    /// `script` or, in `sfit why`, `dependency`.
    pub what: &'static str,
    /// It completes "the fix gives up ...".
    pub message: String,
    /// The changed options show it by themselves.
    #[serde(skip)]
    pub(crate) is_evident: bool,
}

/// One of the arrays that together have the tasks of one too large.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ArrayPart {
    /// For `--array`.
    pub array: String,
    /// What the script must add to `SLURM_ARRAY_TASK_ID`.
    pub offset: u32,
}
