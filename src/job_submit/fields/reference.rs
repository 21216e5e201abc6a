//! Writes the manual page and the editor annotations from the tables, and keeps the saved ones current.

use std::fmt::Write;

use super::constants::error_codes;
use super::*;
use crate::generated::files::assert_generated;
use crate::job_submit::Value;
use crate::slurm::release::Span;

const NOTICE: &str = "Generated from src/job_submit/fields. To update: UPDATE_DOCS=1 cargo test";

fn releases(span: Span) -> String {
    if span == Span::ALL { String::new() } else { format!("Only {span}") }
}

/// The sentences that are not empty.
fn sentences(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(". ")
}

fn about<A>(field: &LuaField<A>, more: &str) -> String {
    sentences(&[field.about, more, &releases(field.span)])
}

fn lua_type(shape: FieldType) -> &'static str {
    match shape {
        FieldType::Text => "string",
        FieldType::Number(_) => "number",
        FieldType::Flag => "boolean",
        FieldType::Table => "table",
        FieldType::Function => "function",
    }
}

fn unset(field: &LuaField<DescAccess>) -> &'static str {
    match (field.shape, field.get(&Default::default())) {
        _ if matches!(field.access, DescAccess::Known(_) | DescAccess::Environment) => "",
        (_, Value::Nil) => "`nil`",
        (_, Value::Number(0.0)) => "0",
        (U16, _) => "`NO_VAL16`",
        (U32, _) => "`NO_VAL`",
        _ => "`NO_VAL64`",
    }
}

fn recorded(field: &LuaField<Recorded>) -> String {
    about(
        field,
        &match field.access {
            Recorded::Unknown => "Not known to sfit".to_owned(),
            Recorded::As(name) | Recorded::OrElse(name, _) if name != field.name => {
                format!("As `job_desc.{name}`")
            }
            _ => String::new(),
        },
    )
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page = format!(
        "<!-- {NOTICE} -->\n# What job_submit.lua sees\n\n\
         The names that a [site's script](../job-submit.md) can use. Any other name reads as `nil`, and assigning to\n\
         it does nothing. Every number is a float.\n\n\
         ## `job_desc`\n\n\
         Assign `\"\"` to unset text, and the field's own `NO_VAL` to unset a number. Assigning `nil` is an error.\n\n\
         | Field | Type | If not set | Writable | Meaning |\n|---|---|---|---|---|\n"
    );
    for field in JOB_DESC {
        let (name, kind, writable) =
            (field.name, lua_type(field.shape), if field.is_writable() { "yes" } else { "no" });
        writeln!(page, "| `{name}` | {kind} | {} | {writable} | {} |", unset(field), about(field, ""))?;
    }
    page += "\n## `part_list`\n\nThe partitions that the user may use, by name.\n\n| Field | Type | Meaning |\n|---|---|---|\n";
    for field in PARTITION {
        writeln!(page, "| `{}` | {} | {} |", field.name, lua_type(field.shape), about(field, ""))?;
    }
    page += "\n## `job_rec` and `slurm.jobs`\n\nA queued job. Reading a field that sfit does not know gives 0 or `nil`, \
             and a line in `unchecked`.\n\n| Field | Type | Note |\n|---|---|---|\n";
    for field in JOB_REC {
        writeln!(page, "| `{}` | {} | {} |", field.name, lua_type(field.shape), recorded(field))?;
    }
    page += "\n## `slurm`\n\n| Name | Type or value | Meaning |\n|---|---|---|\n";
    for entry in FUNCTIONS {
        writeln!(page, "| `{}` | `{}` | {} |", entry.name, entry.access, about(entry, ""))?;
    }
    for constant in CONSTANTS {
        writeln!(page, "| `{}` | {} | {} |", constant.name, constant.access, about(constant, ""))?;
    }
    page += "\n### Codes that refuse a job\n\nEvery release has these. Later ones have a name for each of Slurm's errors, such as\n\
             `ESLURM_INVALID_GRES`. Where a name is missing, returning it returns `nil`, which admits the job.\n\n\
             | Name | The user sees |\n|---|---|\n";
    for code in error_codes().iter().filter(|code| code.span == Span::ALL) {
        writeln!(page, "| `{}` | {} |", code.name, code.text)?;
    }
    Ok(page)
}

/// Annotates a class, given the name, the type and the meaning of each field.
pub(crate) fn class(
    text: &mut String,
    name: &str,
    fields: impl Iterator<Item = (&'static str, String, String)>,
) -> std::fmt::Result {
    writeln!(text, "\n---@class {name}")?;
    fields
        .map(|(name, kind, about)| format!("---@field {name} {kind} {about}"))
        .try_for_each(|line| writeln!(text, "{}", line.trim_end()))
}

fn annotations() -> Result<String, std::fmt::Error> {
    let kind = |shape, optional: bool| {
        format!("{}{}", lua_type(shape), if optional || shape == TEXT { "?" } else { "" })
    };
    let mut text = format!("---@meta\n-- {NOTICE}\n");
    class(
        &mut text,
        "JobDesc",
        JOB_DESC.iter().map(|field| {
            let about = about(field, if field.is_writable() { "" } else { "Read-only" });
            (field.name, kind(field.shape, unset(field) == "`nil`"), about)
        }),
    )?;
    let memory = |name: &str| name.contains("_mem_per_");
    class(
        &mut text,
        "PartRec",
        PARTITION.iter().map(|field| (field.name, kind(field.shape, memory(field.name)), about(field, ""))),
    )?;
    class(
        &mut text,
        "JobRec",
        JOB_REC.iter().map(|field| (field.name, kind(field.shape, memory(field.name)), recorded(field))),
    )?;
    let functions = FUNCTIONS
        .iter()
        .map(|entry| (entry.name, entry.access.to_owned(), format!("# {}", about(entry, ""))));
    let constants =
        CONSTANTS.iter().map(|constant| (constant.name, "number".to_owned(), about(constant, "")));
    let codes =
        error_codes().iter().filter(|code| code.number < 0 || matches!(code.number, 2000..3000 | 8000..9000));
    let codes = codes.map(|code| (code.name, "number".to_owned(), releases(code.span)));
    class(&mut text, "Slurm", functions.chain(constants).chain(codes))?;
    text += "slurm = {}\n\n\
        ---@type fun(job_desc: JobDesc, part_list: table<string, PartRec>, submit_uid: number): number\n\
        slurm_job_submit = nil\n\n\
        ---@type fun(job_desc: JobDesc, job_rec: JobRec, part_list: table<string, PartRec>, modify_uid: number): number\n\
        slurm_job_modify = nil\n";
    Ok(text)
}

#[test]
fn the_page_and_the_annotations_are_current() {
    assert_generated("docs/reference/job-submit-fields.md", &page().unwrap());
    assert_generated("lua/annotations/job_submit.lua", &annotations().unwrap());
}

#[test]
fn each_table_is_in_the_order_that_searching_needs() {
    fn ordered<A>(table: &[LuaField<A>]) -> bool {
        table.is_sorted_by(|a, b| a.name < b.name)
    }
    assert!(ordered(JOB_DESC) && ordered(PARTITION) && ordered(JOB_REC));
    assert!(ordered(CONSTANTS) && ordered(FUNCTIONS));
}
