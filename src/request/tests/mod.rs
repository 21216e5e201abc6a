mod bodies;
mod mistakes;
mod properties;
mod reading;
mod writing;

use super::*;

static OLD: &Release = Release::named("22.05");
static MIDDLE: &Release = Release::named("24.11");
static NEW: &Release = Release::named("26.05");

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

/// Leading `NAME=value` words are the environment, and `header` stands between `#!` and one command.
fn submission(line: &str, header: &str) -> Submission {
    let mut args = words(line);
    let variables = args.iter().take_while(|word| word.starts_with('S') && word.contains('=')).count();
    let env =
        args.drain(..variables).map(|word| word.split_once('=').map(|(a, b)| (a.into(), b.into())).unwrap());
    let env = env.collect();
    Submission {
        args,
        env,
        script: Some(format!("#!/bin/sh\n{header}\nrun\n").into()),
        ..Submission::default()
    }
}

fn request(line: &str, header: &str) -> Request {
    Request::read(submission(line, header), MIDDLE)
}

/// What would be submitted, read afresh.
fn reread(request: &Request) -> Request {
    let (written, original) = (request.written(), request.submission().clone());
    let submission = Submission {
        args: written.args,
        script: written.script.or(original.script),
        env: written.env.unwrap_or(original.env),
        ..original
    };
    Request::read(submission, request.release())
}

/// The script as it would be submitted, without its first and last lines.
fn header(request: &Request) -> String {
    let script = String::from_utf8(reread(request).submission().script.clone().unwrap()).unwrap();
    script.trim_start_matches("#!/bin/sh").trim_end_matches("run\n").trim_matches('\n').to_owned()
}
