//! Inputs that fuzzing has found faults with.

use super::limits::capped;

#[test]
fn a_partition_with_a_comma_in_its_name_is_not_respelt_for_ever() {
    let name = format!("{0},{0}", "x".repeat(60));
    let seen = capped("sfit check --site input", &format!("NodeName=n\nPartitionName={name} Nodes=n"));
    assert!(seen.contains("names no partition") && seen.ends_with("[exit 1]\n"), "{seen}");
}

#[test]
fn a_directive_on_the_first_line_can_be_taken_out() {
    let seen = capped("sfit check input", "#SBATCH \u{a0}\n");
    assert!(seen.starts_with("refused") && seen.ends_with("[exit 1]\n"), "{seen}");
}
