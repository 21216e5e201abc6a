use super::*;

const ASSOC: &str = "\
Cluster|Account|User|Partition|Par Name|GrpTRES|MaxWall|QOS|Def QOS
lab|root|||||||
lab|root|root|||||normal|
lab|science|||root|cpu=100||normal|
lab|physics|||science||01:40:00|normal|
lab|physics|alice||||01:40:00|long,normal|normal
lab|physics|alice|gpu|||1-00:00:00|normal|normal
other|biology|alice|||||normal|
";

fn qos(text: &str) -> Result<QosTable, AccountingError> {
    Ok(Accounting::read(Saved { qos: text, ..Saved::default() }, None)?.qos.unwrap())
}

fn associations(text: &str, cluster: Option<&str>) -> Option<Associations> {
    Accounting::read(Saved { assoc: text, ..Saved::default() }, cluster).unwrap().associations
}

#[test]
fn reads_limits_by_heading_in_any_order() {
    let text =
        "MaxTRESPU|Flags|MaxCPUs|Name\ngres/gpu:a100=2,mem=62.50G,energy=9|NoDecay,DenyOnLimit|8|short\n";
    let table = qos(text).unwrap();
    let short = table.get("Short").unwrap();
    let a100 = Tres::named("gres/gpu:a100");
    assert_eq!(short.bounds.get(Limit::MaxTresPerUser, Some(&Tres::Memory)), Some(64000));
    assert_eq!(short.bounds.get(Limit::MaxTresPerUser, a100.as_ref()), Some(2));
    assert_eq!(short.bounds.get(Limit::MaxTresPerJob, Some(&Tres::Cpu)), Some(8));
    assert!(short.flags.deny_on_limit);
    assert!(table.missing.contains(&Limit::MaxWall) && !table.missing.contains(&Limit::MaxTresPerUser));
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let clean = qos("Name|MaxWall\nshort|01:00:00\nlong|\n").unwrap();
    let pasted = "\u{feff}$ sacctmgr -p show qos | cat\r\nName|MaxWall|\r\n\r\nshort|01:00:00|\r\n\
        Name|MaxWall|\r\nlong||\r\n$ ";
    assert_eq!(qos(pasted).unwrap().all, clean.all);
}

#[test]
fn bad_files_are_named_with_their_line() {
    let error = |text| qos(text).unwrap_err().to_string();
    assert_eq!(error("Name|MaxTRES\na|cpu=x\n"), "qos.txt:2: `cpu=x` is not a value for MaxTRES");
    assert_eq!(
        error("Name|Flags|MaxTRES\na|\n"),
        "qos.txt:2: the row has 2 columns, where the heading has 3"
    );
    assert_eq!(error("$ \nName|UsageFactor\n\na|NaN"), "qos.txt:4: `NaN` is not a value for UsageFactor");
    assert_eq!(error("Name|Priority\n|1\n"), "qos.txt:2: the row has no Name");
    assert_eq!(
        error("      Name   Priority\n---------- ----------\n"),
        "qos.txt: its columns are padded with blanks, and need `|` between them: add `-P`; make it with `sacctmgr -P show qos`"
    );
}

#[test]
fn a_partition_association_comes_before_the_general_one() {
    let all = associations(ASSOC, Some("lab")).unwrap();
    let wall = |partition| all.find("alice", "Physics", partition).unwrap().bounds.get(Limit::MaxWall, None);
    assert_eq!((wall("gpu"), wall("batch")), (Some(1440), Some(100)));
    let own = all.find("alice", "physics", "gpu").unwrap();
    let accounts: Vec<_> = all.lineage(own).map(|above| above.account.as_str()).collect();
    assert_eq!(accounts, ["physics", "physics", "science", "root"]);
    assert!(all.lists_everyone() && all.is_rooted(own));
}

#[test]
fn other_clusters_are_left_out_and_never_guessed_between() {
    assert!(associations(ASSOC, Some("lab")).unwrap().find("alice", "biology", "batch").is_none());
    assert!(!associations(ASSOC, Some("other")).unwrap().lists_everyone());
    assert!(associations(ASSOC, None).is_none());
    assert!(associations(ASSOC, Some("third")).is_none());
}

#[test]
fn a_ring_of_parents_ends() {
    let all = associations("Account|User|ParentName\na||b\nb||a\na|alice|\n", None).unwrap();
    assert!(!all.is_rooted(all.find("alice", "a", "batch").unwrap()));
}

#[test]
fn the_default_account_is_the_recorded_one_or_the_only_one() {
    let assoc = "Account|User\na|alice\nb|alice\nb|bob\na|carol\nb|carol\n";
    let saved = Saved { assoc, users: "User|Def Acct|Admin\nalice|b|None\n", qos: "" };
    let accounting = Accounting::read(saved, None).unwrap();
    let defaults = ["alice", "bob", "carol"].map(|user| accounting.default_account(user));
    assert_eq!(defaults, [Some("b"), Some("b"), None]);
}
