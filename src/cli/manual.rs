//! `sfit man` and `sfit completions`: help for `man` and for shells, made from the options themselves.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::output::{self, Failure, Status};

#[derive(Debug, clap::Args)]
pub struct Man {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct Completions {
    shell: Shell,
}

pub fn man(Man { folder }: &Man) -> Result<Status, Failure> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| Failure::new(format!("cannot write to `{}`: {error}", folder.display())))?;
    Ok(Status::Good)
}

pub fn completions(Completions { shell }: &Completions) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut Cli::command(), "sfit", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|_| Status::Good)
}
