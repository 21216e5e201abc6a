//! Makes up requests that try a site and its Lua: from the site's names and limits, and from the Lua's own strings
//! and numbers. A request that takes the Lua a new way is kept, and combined with the rest.
//!
//! The same files give the same requests on every run.

mod knob;
mod literals;
mod of_site;
mod probe;

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use fastrand::Rng;

use knob::{Goes, KNOBS, KnobSetting};
use literals::Mentions;
pub use of_site::layouts;
pub use probe::{Probe, Sent};

use crate::job::User;
use crate::sandbox::Coverage;
use crate::site::Site;

/// How many requests each stage may make. Together they take a few seconds.
const A_STAGE: usize = 12_000;
/// How many lines of Lua each stage may run. A script that does much for each request gets fewer requests.
const LINES_A_STAGE: usize = 1_000_000;
/// Random combinations, for each line of Lua that reads a request.
const FOR_EACH_LINE: usize = 150;
/// For a user whose uid is not given.
pub const ORDINARY_UID: u32 = 1000;

/// Whoever most requests come from, if `named` is not given: never root, whom many scripts wave through.
pub fn ordinary_user(site: &Site, named: Option<User>) -> User {
    let known = || site.origin.user.clone().filter(|user| !user.is_root());
    let listed = || {
        let mut names = site.accounting.associations.as_ref()?.iter().filter_map(|own| own.user.clone());
        names.find(|name| name != "root")
    };
    let user = named.or_else(known).unwrap_or_else(|| User { name: listed(), ..User::default() });
    User {
        uid: user.uid.or(Some(if user.is_root() { 0 } else { ORDINARY_UID })),
        name: user.name.or(Some("user".into())),
        groups: user.groups,
    }
}

/// Gives each request to `try_it`, which runs the Lua that `coverage` tallies, until that has had enough.
/// Returns the requests that took the Lua a new way.
pub fn explore(
    sites: &[&Site],
    coverage: &Coverage,
    try_it: impl FnMut(&Probe) -> ControlFlow<()>,
) -> Vec<Probe> {
    let mut search =
        Search { coverage, try_it, tried: HashSet::new(), kept: Vec::new(), combined: 0, is_over: false };
    // This loads the scripts, and all that they load.
    search.run([Probe::default()]);
    let values = Values::new(sites, coverage);
    let alone = |settings: &'_ BTreeSet<KnobSetting>| {
        Vec::from_iter(settings.iter().map(|it| Probe::default().with([it])))
    };
    let likely = Vec::from_iter(&values.likely);

    search.run(alone(&values.likely));
    sites.iter().for_each(|site| search.run(of_site::at_limits(site)));
    search.run(alone(&values.unlikely));
    // A policy runs the same lines for an update as for a new job, so these would never count as a new way.
    if let Some(update) =
        KnobSetting::of(Goes::Command, probe::UPDATE).filter(|it| values.likely.contains(it))
    {
        let update = Probe::default().with([&update]);
        search.kept.extend([update.with(&KnobSetting::of(Goes::Queued, probe::INTERACTIVE)), update]);
    }
    search.combine_kept(&values.likely);
    // There may be more pairs than a stage has room for.
    let mut pairs: Vec<_> = (0..likely.len().min(1000)).flat_map(|a| (0..a).map(move |b| [a, b])).collect();
    let mut rng = Rng::with_seed(0);
    rng.shuffle(&mut pairs);
    search.run(pairs.into_iter().map(|pair| Probe::default().with(pair.map(|at| likely[at]))));
    search.combine_kept(&values.likely);
    let end = search.end_of_stage();
    for _ in 0..(values.lines.len() * FOR_EACH_LINE).min(A_STAGE) {
        if !search.is_before(end) {
            break;
        }
        let start = rng.choice(&search.kept).filter(|_| rng.u8(..4) > 0).cloned().unwrap_or_default();
        let probe = values.at_random(start, &mut rng);
        search.run([probe]);
    }
    search.combine_kept(&values.likely);
    let kept = search.kept.clone();
    search
        .run(values.unlikely.iter().flat_map(|setting| kept.iter().map(move |probe| probe.with([setting]))));
    search.combine_kept(&values.likely);
    search.kept
}

struct Search<'a, F> {
    coverage: &'a Coverage,
    try_it: F,
    tried: HashSet<Probe>,
    kept: Vec<Probe>,
    /// How many of those have been combined with the likely settings.
    combined: usize,
    is_over: bool,
}

impl<F: FnMut(&Probe) -> ControlFlow<()>> Search<'_, F> {
    /// In requests, and in lines of Lua.
    fn end_of_stage(&self) -> (usize, usize) {
        (self.tried.len() + A_STAGE, self.coverage.lines_run() + LINES_A_STAGE)
    }

    fn is_before(&self, (requests, lines): (usize, usize)) -> bool {
        !self.is_over && self.tried.len() < requests && self.coverage.lines_run() < lines
    }

    fn run(&mut self, probes: impl IntoIterator<Item = Probe>) {
        let end = self.end_of_stage();
        for probe in probes {
            if !self.is_before(end) {
                return;
            } else if self.tried.insert(probe.clone()) {
                let before = self.coverage.breadth();
                self.is_over = (self.try_it)(&probe).is_break();
                self.kept.extend((self.coverage.breadth() > before).then_some(probe));
            }
        }
    }

    /// Also those that this finds on its way.
    fn combine_kept(&mut self, settings: &BTreeSet<KnobSetting>) {
        let end = self.end_of_stage();
        while let Some(probe) = self.kept.get(self.combined).filter(|_| self.is_before(end)).cloned() {
            self.combined += 1;
            self.run(settings.iter().map(|setting| probe.with([setting])));
        }
    }
}

pub struct Values {
    /// What people really give, the site's names, and what a line of Lua has beside the field that it reads.
    likely: BTreeSet<KnobSetting>,
    /// Every string and number of the Lua, for every field that it reads anywhere.
    unlikely: BTreeSet<KnobSetting>,
    /// For each line that reads a request, the values of each knob.
    lines: Vec<Vec<Vec<KnobSetting>>>,
}

impl Values {
    pub fn new(sites: &[&Site], coverage: &Coverage) -> Self {
        let usual = |(at, knob): (usize, &'static knob::Knob)| {
            knob.usual.iter().map(move |it| KnobSetting(at, (*it).into()))
        };
        let mut likely: BTreeSet<_> = KNOBS.iter().enumerate().flat_map(usual).collect();
        likely.extend(sites.iter().flat_map(|site| of_site::names(site)));
        let known = likely.clone();
        let (mut all, mut lines, sources) = (Mentions::default(), Vec::new(), coverage.sources());
        for line in sources.iter().flat_map(|source| literals::by_line(&source.text)) {
            all.add(&line);
            let of_knob = |&at: &usize| {
                let known = known.iter().filter(|setting| setting.0 == at).cloned();
                line.settings(at, false).into_iter().chain(known).collect::<Vec<_>>()
            };
            let mut knobs: Vec<_> = line.knobs.iter().map(of_knob).collect();
            if line.of_queued && !knobs.is_empty() {
                let queued = knobs.iter().flatten().filter_map(KnobSetting::for_queued_job).collect();
                knobs.extend([queued, Vec::from_iter(KnobSetting::of(Goes::Command, probe::UPDATE))]);
            }
            likely.extend(knobs.iter().flatten().cloned());
            if !knobs.is_empty() && !lines.contains(&knobs) {
                lines.push(knobs);
            }
        }
        let is_named =
            |word: &str| sources.iter().any(|it| memchr::memmem::find(&it.text, word.as_bytes()).is_some());
        // A shipped policy that another loads with `sfit.use` is not among the sources.
        if ["slurm_job_modify", "updates", "sfit.use"].into_iter().any(is_named) {
            likely.extend(KnobSetting::of(Goes::Command, probe::UPDATE));
            let places = sites.iter().flat_map(|site| site.partitions.iter().take(4));
            let queued = places
                .map(|partition| format!("--partition={}", partition.name))
                .chain([probe::RUNNING.into(), probe::INTERACTIVE.into()]);
            likely.extend(queued.filter_map(|job| KnobSetting::of(Goes::Queued, job)));
        }
        let unlikely = all
            .knobs
            .iter()
            .flat_map(|&at| all.settings(at, true))
            .filter(|it| !likely.contains(it))
            .collect();
        Self { likely, unlikely, lines }
    }

    /// With values for most of what one or two lines read.
    fn at_random(&self, mut probe: Probe, rng: &mut Rng) -> Probe {
        for _ in 0..rng.u8(1..=2) {
            for values in rng.choice(&self.lines).into_iter().flatten() {
                probe = probe.with(rng.choice(values).filter(|_| rng.u8(..4) > 0));
            }
        }
        probe
    }
}
