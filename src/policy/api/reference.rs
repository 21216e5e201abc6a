//! Writes the manual page and the editor annotations from the tables, and keeps the saved ones current.

use std::fmt::Write;

use super::job::Write as Assign;
use super::site::{ALLOCATION, NODE_TYPE};
use super::*;
use crate::generated::files::assert_generated;
use crate::job_submit::fields::reference::class;

const NOTICE: &str = "Generated from src/policy/api. To update: UPDATE_DOCS=1 cargo test";

type ReferenceRow = (&'static str, String, String);

fn rows<A>(fields: &[PolicyField<A>]) -> Vec<ReferenceRow> {
    fields.iter().map(|field| (field.name, field.kind.to_owned(), field.about.to_owned())).collect()
}

/// Each with its name in annotations, its heading, and its introduction.
fn classes() -> [(&'static str, &'static str, &'static str, Vec<ReferenceRow>); 5] {
    let mut job = rows(JOB);
    for (row, _) in job.iter_mut().zip(JOB).filter(|(_, field)| matches!(field.access.write, Assign::No)) {
        row.2 += ". Read-only";
    }
    let about_job = "What the job asks for, after the site's own job_submit.lua. A field has the name of sbatch's \
                     option, and is\n`nil` if the job leaves it open. Assign `nil` to remove the option.";
    [
        ("Job", "`job`", about_job, job),
        ("Partition", "`partition`", "Read-only. A limit that is not set is `math.huge`.", rows(PARTITION)),
        ("NodeType", "NodeType", "Some identical nodes of a partition.", rows(NODE_TYPE.fields)),
        ("Prediction", "Prediction", "What `sfit.predict` returns.", rows(PREDICTION.fields)),
        ("Allocation", "Allocation", "For the job, or for one task of an array.", rows(ALLOCATION.fields)),
    ]
}

fn place(function: &Function) -> &'static str {
    match function.call {
        ApiCall::Loading(_) => "outside rules",
        ApiCall::InRule(_) => "in a rule",
        ApiCall::Anywhere(_) => "anywhere",
    }
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page = format!(
        "<!-- {NOTICE} -->\n# What a policy can use\n\n\
         The names that a [policy](../policies.md) can use. Any other is an error. Memory is in MiB and time in minutes,\n\
         and a type that ends in `?` may be `nil`.\n\n\
         ## `sfit`\n\n| Function | Where | Returns | What it does |\n|---|---|---|---|\n"
    );
    for it in FUNCTIONS {
        writeln!(page, "| `{}` | {} | {} | {} |", it.usage(), place(it), it.returns, it.about)?;
    }
    for (_, heading, introduction, rows) in classes() {
        writeln!(page, "\n## {heading}\n\n{introduction}\n\n| Field | Type | Meaning |\n|---|---|---|")?;
        rows.iter()
            .try_for_each(|(name, kind, about)| writeln!(page, "| `{name}` | `{kind}` | {about} |"))?;
    }
    Ok(page)
}

fn annotations() -> Result<String, std::fmt::Error> {
    let mut text = format!(
        "---@meta\n-- {NOTICE}\n\n\
         ---@alias Rule fun(job: Job, partition: Partition): string?\n\
         ---@alias Override fun(job: Job, partition: Partition, builtin: fun(): boolean): string?\n\
         ---@alias RuleOptions {{ summary: string?, last: boolean?, unknown_partitions: boolean?, updates: boolean? }}\n"
    );
    classes().into_iter().try_for_each(|(name, _, _, rows)| class(&mut text, name, rows.into_iter()))?;
    text += "\nsfit = {}\n";
    for function in FUNCTIONS {
        writeln!(text, "\n---{}. Call it {}.", function.about, place(function))?;
        function.parameters.iter().try_for_each(|(name, kind)| writeln!(text, "---@param {name} {kind}"))?;
        if !function.returns.is_empty() {
            writeln!(text, "---@return {}", function.returns)?;
        }
        if let [(first, of_first), (_, "RuleOptions?"), (last, of_last)] = function.parameters {
            writeln!(text, "---@overload fun({first}: {of_first}, {last}: {of_last})")?;
        }
        let names: Vec<_> = function.parameters.iter().map(|(name, _)| *name).collect();
        writeln!(text, "function sfit.{}({}) end", function.name, names.join(", "))?;
    }
    Ok(text)
}

#[test]
fn the_page_and_the_annotations_are_current() {
    assert_generated("docs/reference/policy.md", &page().unwrap());
    assert_generated("lua/annotations/policy.lua", &annotations().unwrap());
}
