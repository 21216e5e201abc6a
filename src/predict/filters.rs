//! Takes a typed job through the site's filters, in their order, to the model.

use super::{Fate, Job, Prediction, Predictor, before_the_controller, command, script};
use crate::job::{JobDesc, User};
use crate::job_submit::{CLIENT_ERROR, End, Host, Run, fields, plugins};
use crate::model::Doubt;
use crate::report::{Code, Diagnostic};
use crate::request::{Opt, Request, RequestError};
use crate::site::{Gap, JobSubmitPlugin};

impl Predictor<'_> {
    /// `request` and `component` are those of `job`.
    pub(super) fn through_filters(
        &self,
        job: &Job,
        request: &Request,
        component: usize,
        user: &User,
    ) -> Prediction {
        let Some(host) = self.cluster.cli_filter().filter(|_| !request.is_body()) else {
            return self.sent(job, request, request.job(component), component, user);
        };
        let (filtered, mut run) = host.filter(request, component, user);
        let as_typed = || request.job(component);
        let mut prediction = match (&run.end, filtered.job(component)) {
            // What the sandbox cannot run is a filter that sfit cannot see, which is no reason to say nothing.
            (End::Stopped(_), _) => {
                (run.edits, run.unchecked) =
                    (Vec::new(), vec![Doubt::Site(Gap::CliFilterPlugin("lua".into()))]);
                self.sent(job, request, as_typed(), component, user)
            }
            (_, Err(_)) if as_typed().is_err() => self.sent(job, request, as_typed(), component, user),
            (_, desc) => match (fate(host, &run), desc) {
                (Some(fate), desc) => Prediction::new(desc.unwrap_or_default(), fate),
                (None, Err(error)) => Prediction::new(Default::default(), spoilt_by_filter(request, &error)),
                (None, desc) => self.sent(job, request, desc, component, user),
            },
        };
        prediction.unchecked.append(&mut run.unchecked);
        prediction.cli_filter = Some(Box::new(run));
        prediction
    }

    /// From what the command makes of its options.
    fn sent(
        &self,
        job: &Job,
        request: &Request,
        desc: Result<Box<JobDesc>, RequestError>,
        component: usize,
        user: &User,
    ) -> Prediction {
        let mut desc = match desc {
            Ok(desc) => desc,
            Err(error) => return Prediction::new(Default::default(), Fate::Unsent(error)),
        };
        if let Err(fault) = command::check(self.model(), request, component, &desc, user) {
            return Prediction::judged(desc, fault.into());
        }
        if let Some(fate) = before_the_controller(self.model(), job, request, &mut desc) {
            return Prediction::new(desc, fate);
        }
        if let Some(outcome) = self.model().check_before_filter(&desc, user) {
            return Prediction::judged(desc, outcome);
        }
        let user = &*command::owner(request, user);
        let (mut run, mut doubts) = (None, Vec::new());
        let stopped = self.cluster.plugins.iter().find_map(|plugin| match (plugin, self.cluster.script()) {
            (JobSubmitPlugin::Lua, Some(host)) => {
                let run = run.insert(Box::new(host.submit(&mut desc, user, request, component)));
                doubts.append(&mut run.unchecked);
                fate(host, run)
            }
            _ => {
                let code = plugins::apply(*plugin, &mut desc, (self.site(), user), &mut doubts).err()?;
                let cause =
                    Diagnostic::new(Code::NeedsTimeLimit, "this site takes only jobs with a time limit")
                        .help("give one with `--time`")
                        .at(job.place(Opt::Time));
                Some(Fate::Filtered(fields::error_text(code, self.model().release), Box::new(cause)))
            }
        });
        let mut prediction = match stopped {
            Some(fate) => self.in_doubt(Prediction::new(desc, fate)),
            None if self.cluster.hidden.is_empty() => self.judge(desc, user),
            None => self.judge_behind_hidden(request, desc, user),
        };
        prediction.unchecked.append(&mut doubts);
        prediction.script = run;
        prediction
    }

    /// Faults of the site's scripts that do not decide the job's fate.
    pub fn script_findings(&self, prediction: &Prediction) -> Vec<Diagnostic> {
        let of = |host: Option<&Host>, run: Option<&Run>| {
            host.zip(run).map(|(host, run)| script::findings(host, run))
        };
        let first = of(self.cluster.cli_filter(), prediction.cli_filter.as_deref());
        first.into_iter().chain(of(self.cluster.script(), prediction.script.as_deref())).flatten().collect()
    }
}

/// That of a job which a script refuses, or leaves unknown.
fn fate(host: &Host, run: &Run) -> Option<Fate> {
    let cause = Box::new(script::cause(host, run)?);
    Some(run.end.error().map_or(Fate::Unknown(cause.clone()), |error| Fate::Filtered(error.clone(), cause)))
}

fn spoilt_by_filter(request: &Request, error: &RequestError) -> Fate {
    let message = format!("with the options that the site's cli_filter.lua sets, {error}");
    let said = error.what.slurm_says(request.submission().command).map_or(CLIENT_ERROR.into(), Into::into);
    Fate::Filtered(said, Box::new(Diagnostic::new(Code::CliFilterRefused, message)))
}
