//! The Python package's types, written from the JSON Schemas of a request and a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::Value;

const HEAD: &str = "\
# Generated from the schemas in docs/schema. To update: UPDATE_DOCS=1 cargo test
from __future__ import annotations

from typing import Any, Literal, TypedDict

from ._record import Printable, Record, json_key";

pub fn module(request: &Value, report: &Value) -> String {
    let mut module = PythonModule { text: HEAD.to_owned(), schema: request, defined: BTreeSet::new() };
    module.keywords(request);
    module.schema = report;
    module.class("Report(Printable)", report);
    module.text
}

struct PythonModule<'s> {
    text: String,
    schema: &'s Value,
    defined: BTreeSet<&'s str>,
}

struct PythonType {
    annotation: String,
    /// The class of the value, or of each item of the list.
    class: Option<String>,
}

impl<'s> PythonModule<'s> {
    /// The keys of a request, but for the two that `check` takes by position.
    fn keywords(&mut self, request: &'s Value) {
        let mut body = String::new();
        for (name, schema) in properties(request) {
            if !["args", "script"].contains(&name) {
                let annotation = self.type_of(schema).annotation;
                write!(body, "    {name}: {annotation}\n{}", docstring(schema)).unwrap();
            }
        }
        write!(self.text, "\n\nclass RequestKeys(TypedDict, total=False):\n{body}").unwrap();
    }

    fn class(&mut self, heading: &str, object: &'s Value) {
        let mut body = docstring(object);
        for (name, schema) in properties(object) {
            let PythonType { mut annotation, class } = self.type_of(schema);
            let mut arguments: Vec<_> = class.into_iter().collect();
            if !items(&object["required"]).any(|required| required == name) {
                // JSON leaves out what is empty.
                match schema["type"].as_str() {
                    Some("array") => arguments.push("absent=list".into()),
                    Some("object") => arguments.push("absent=dict".into()),
                    Some("boolean") => arguments.push("absent=bool".into()),
                    // The package always asks for it.
                    _ if name == "text" => {}
                    _ if annotation == "Any" || annotation.ends_with("None") => {}
                    _ => annotation += " | None",
                }
            }
            let name = if name == "from" { "from_" } else { name };
            write!(
                body,
                "    {name}: {annotation} = json_key({})\n{}",
                arguments.join(", "),
                docstring(schema)
            )
            .unwrap();
        }
        write!(self.text, "\n\nclass {heading}:\n{body}").unwrap();
    }

    fn type_of(&mut self, schema: &'s Value) -> PythonType {
        if let Some(path) = schema["$ref"].as_str() {
            return self.definition(path.strip_prefix("#/$defs/").unwrap());
        }
        let mut choices: Vec<_> = items(&schema["anyOf"]).map(|choice| self.type_of(choice)).collect();
        let kinds = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        choices.extend(kinds.map(|kind| self.of_kind(kind, schema)));
        let names: Vec<_> = choices.iter().map(|choice| choice.annotation.as_str()).collect();
        let annotation = if names.is_empty() { "Any".into() } else { names.join(" | ") };
        PythonType { annotation, class: choices.into_iter().find_map(|choice| choice.class) }
    }

    fn of_kind(&mut self, kind: &str, schema: &'s Value) -> PythonType {
        let annotation = match kind {
            "array" => {
                let item = self.type_of(&schema["items"]);
                return PythonType { annotation: format!("list[{}]", item.annotation), ..item };
            }
            "object" => {
                let value = self.type_of(&schema["additionalProperties"]);
                assert!(value.class.is_none(), "`json_key` makes no records of the values of a map");
                &format!("dict[str, {}]", value.annotation)
            }
            "string" => "str",
            "integer" => "int",
            "number" => "float",
            "boolean" => "bool",
            _ => "None",
        };
        PythonType { annotation: annotation.to_owned(), class: None }
    }

    /// Writes it before its first use.
    fn definition(&mut self, title: &'s str) -> PythonType {
        let schema = &self.schema["$defs"][title];
        let name = if title == "Range_of_uint" { "Span" } else { title };
        let is_class = schema["type"] == "object";
        if self.defined.insert(name) {
            if is_class {
                self.class(&format!("{name}(Record)"), schema);
            } else {
                let words: String = constants(schema).map(|word| format!("    {word},\n")).collect();
                assert!(!words.is_empty(), "`{title}` is neither an object nor a choice of words");
                write!(self.text, "\n\n{name} = Literal[\n{words}]\n").unwrap();
            }
        }
        PythonType { annotation: name.to_owned(), class: is_class.then(|| name.to_owned()) }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn with_variants(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).chain([schema])
}

/// Those of every variant too, as one object.
fn properties(object: &Value) -> BTreeMap<&str, &Value> {
    let maps = with_variants(object).filter_map(|variant| variant["properties"].as_object());
    maps.flatten().map(|(name, schema)| (name.as_str(), schema)).collect()
}

fn constants(schema: &Value) -> impl Iterator<Item = &Value> {
    with_variants(schema).flat_map(|variant| items(&variant["enum"]).chain(variant.get("const")))
}

/// A JSON string is a Python string too.
fn docstring(schema: &Value) -> String {
    schema.get("description").map(|text| format!("    {text}\n")).unwrap_or_default()
}
