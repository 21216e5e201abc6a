use super::*;
use crate::job::{JobDesc, TimeLimit, User};
use crate::model::Cause;
use crate::site::accounting::{Accounting, Saved};
use crate::site::{Access, Enforcement, Held, HeldGres, JobState, Load, Partition, QueuedJob};
use crate::slurm::release::RELEASES;
use crate::slurm::{NodeSet, SlurmError};

const QOS: &str = "\
Name|Priority|Flags|MaxTRES|MaxTRESPU|GrpTRES|MaxWall|MaxSubmitPU|LimitFactor
normal|1||cpu=8|||02:00:00||
strict|2|DenyOnLimit|gres/gpu:a100=1||||4|
over|3|OverPartQOS|cpu=64|||||
double|4|||||||2.000000
shared|5||||node=2|||
part|0||cpu=32|||||
";

const ASSOC: &str = "\
Account|User|Partition|ParentName|GrpTRES|MaxTRES|QOS|Def QOS
root||||||normal|
root|root|||||normal|
science|||root|cpu=100|mem=10G|normal|
physics|||science||mem=10G|normal|
physics|alice||||mem=10G|normal,strict,over,double,shared|normal
physics|bob||||mem=10G|normal|
physics|bob|gpu|||mem=20G|normal|
";

fn site(qos: &str, assoc: &str) -> Site {
    let accounting = Accounting::read(Saved { qos, assoc, users: "" }, None).unwrap();
    let partition = |name: &str, qos: Option<&str>| Partition {
        name: name.into(),
        qos: qos.map(String::from),
        ..Partition::default()
    };
    let partitions = vec![partition("batch", None), partition("gpu", Some("part"))];
    let mut site = Site { accounting, partitions, ..Site::default() };
    site.config.enforce = Enforcement { associations: true, limits: true, qos: true, ..Default::default() };
    site
}

fn user(name: &str) -> User {
    User { name: Some(name.into()), ..User::default() }
}

fn job(qos: &str) -> JobDesc {
    JobDesc { qos: Some(qos.into()), ..JobDesc::default() }
}

fn sized(cpus: u64, memory_mib: u64) -> Amounts<'static> {
    Amounts { cpus, memory_mib, nodes: 1, ..Amounts::default() }
}

/// Asks about alice's job in one partition.
fn ask<T>(site: &Site, partition: &str, qos: &str, question: impl Fn(Terms<'_>, Option<&Usage>) -> T) -> T {
    let limits = Limits::new(site, Release::newest());
    let (job, user, partition) = (job(qos), user("alice"), site.partition(partition).unwrap());
    question(limits.standing(&job, &user, partition, &[]).unwrap().first(partition), limits.usage())
}

fn start(site: &Site, partition: &str, qos: &str, amounts: Amounts<'_>) -> Option<Box<Breach>> {
    let nodes = NodeSet::from(0..1);
    ask(site, partition, qos, |terms, usage| {
        terms.check_start(&amounts, &nodes, WallTime::default(), usage).err()
    })
}

fn running(qos: &str, node: u32, cpus: u32) -> QueuedJob {
    let desc = JobDesc { account: Some("physics".into()), partition: Some("batch".into()), ..job(qos) };
    let held = vec![Held { nodes: (node..node + 1).into(), cpus, ..Held::default() }];
    QueuedJob { user: user("carol"), state: JobState::Running, desc, held, ..QueuedJob::default() }
}

#[test]
fn the_first_definition_wins_even_if_looser() {
    let site = site(QOS, ASSOC);
    let allowed = |partition, qos| start(&site, partition, qos, sized(70, 0)).unwrap().allowed;
    assert_eq!([allowed("batch", "normal"), allowed("gpu", "normal"), allowed("gpu", "over")], [8, 32, 64]);
}

#[test]
fn an_inherited_limit_is_laid_to_the_account_that_set_it() {
    let site = site(QOS, ASSOC);
    let breach = start(&site, "batch", "normal", sized(1, 15_000)).unwrap();
    assert_eq!((breach.reason().0, &breach.set_by), ("AssocMaxMemPerJob", &SetBy::Account("science".into())));
    assert_eq!(start(&site, "batch", "double", sized(1, 15_000)), None);
}

#[test]
fn only_deny_on_limit_refuses_a_size_but_any_qos_refuses_a_count() {
    let site = site(QOS, ASSOC);
    let refusal = |qos, cpus, jobs| {
        let check =
            |terms: Terms<'_>| terms.check_submission(&sized(cpus, 0), jobs, &mut WallTime::default(), None);
        ask(&site, "batch", qos, |terms, _| check(terms).err().map(|breach| breach.reason().0))
    };
    assert_eq!(refusal("normal", 101, 1), None);
    assert_eq!(refusal("strict", 101, 1), Some("AssocGrpCpuLimit"));
    assert_eq!(
        [refusal("strict", 1, 4), refusal("strict", 1, 5)],
        [None, Some("QOSMaxSubmitJobPerUserLimit")]
    );
}

#[test]
fn a_wall_limit_supplies_the_time_and_holds_a_longer_one() {
    ask(&site(QOS, ASSOC), "batch", "normal", |terms, _| {
        let mut time = WallTime::default();
        terms.check_submission(&sized(1, 0), 1, &mut time, None).unwrap();
        assert_eq!(time.limit, Some(TimeLimit::Minutes(120)));
        let breach = terms.check_queued(WallTime::asked(Some(TimeLimit::Unlimited)), None).unwrap_err();
        assert_eq!((breach.asked, breach.allowed), (None, 120));
    });
}

#[test]
fn an_untyped_request_escapes_a_limit_on_one_type() {
    let mut site = site(QOS, ASSOC);
    let breaks = |site: &Site, kind: Option<&str>| {
        let gres = [HeldGres { name: "gpu".into(), kind: kind.map(String::from), count: 2 }];
        start(site, "batch", "strict", Amounts { gres: &gres, ..sized(1, 0) }).is_some()
    };
    site.config.tracked_tres = vec!["gres/gpu:a100".into(), "gres/gpu".into()];
    assert_eq!([breaks(&site, Some("a100")), breaks(&site, None)], [true, false]);
    site.config.tracked_tres.pop();
    assert!(breaks(&site, None));
}

#[test]
fn group_limits_count_other_users_and_each_node_once() {
    let mut site = site(QOS, ASSOC);
    site.load = Some(Load {
        jobs: [running("shared", 0, 48), running("shared", 1, 48)].map(Into::into).into(),
        ..Load::default()
    });
    assert_eq!(start(&site, "batch", "shared", sized(4, 0)), None);
    let breach = start(&site, "batch", "shared", sized(5, 0)).unwrap();
    assert_eq!((breach.asked, breach.used, breach.allowed), (Some(5), 96, 100));
    site.load = Some(Load {
        jobs: [running("shared", 1, 1), running("shared", 2, 1)].map(Into::into).into(),
        ..Load::default()
    });
    assert_eq!(start(&site, "batch", "shared", sized(1, 0)).unwrap().reason().0, "QOSGrpNodeLimit");
}

#[test]
fn refuses_an_account_or_qos_that_the_user_lacks() {
    let site = site(QOS, ASSOC);
    let both: Vec<_> = site.partitions.iter().collect();
    let error = |release, name, job: JobDesc| {
        Limits::new(&site, release)
            .standing(&job, &user(name), both[0], &both)
            .err()
            .map(|denial| denial.error)
    };
    let newest = Release::newest();
    assert_eq!(error(newest, "alice", job("part")), Some(SlurmError::InvalidQos));
    assert_eq!(error(newest, "carol", job("normal")), Some(SlurmError::InvalidAccount));
    assert_eq!(error(newest, "bob", job("normal")), Some(SlurmError::PartitionAssociation));
    assert_eq!(error(newest, "alice", job("normal,over")), None);
    assert_eq!(error(&RELEASES[0], "alice", job("normal,over")), Some(SlurmError::InvalidQos));
}

#[test]
fn a_list_of_accounts_covers_those_beneath() {
    let mut site = site(QOS, ASSOC);
    site.partitions[0].accounts = Access::Deny(vec!["science".into()]);
    let denied = ask(&site, "batch", "normal", |terms, _| terms.admit_account());
    assert!(matches!(denied, Err(Cause::AccountDenied { .. })));
}

#[test]
fn what_was_not_saved_is_unchecked_and_raises_no_alarm() {
    let phrases = |site: &Site, name| {
        let (job, user) = (JobDesc::default(), user(name));
        let limits = Limits::new(site, Release::newest());
        let doubts = limits.standing(&job, &user, &site.partitions[0], &[]).unwrap().unchecked;
        doubts.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    };
    assert!(phrases(&site("", ASSOC), "alice").starts_with("QOS and their limits: no qos.txt"));
    assert_eq!(start(&site("", ASSOC), "batch", "normal", sized(500, 0)), None);
    assert!(phrases(&site("Name|Flags\n", ASSOC), "alice").starts_with("QOS and their limits: no qos.txt"));
    assert!(
        phrases(&site("Name|Flags\nother|\n", ASSOC), "alice").starts_with("the job's QOS: qos.txt lacks it")
    );
    assert!(phrases(&site(QOS, ""), "alice").starts_with("accounts and their limits: no assoc.txt"));
    assert!(phrases(&site(QOS, "Account|User\nphysics|alice\n"), "bob").contains("does not cover `bob`"));
    assert!(phrases(&site(QOS, ASSOC), "alice").contains("assoc.txt has no column for: GrpTRESMins"));
}
