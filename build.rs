//! Compiles the Lua that sfit runs in each new state. Doing that at start-up would take longer than a whole check.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

const FOLDERS: [&str; 4] = ["lua/job_submit", "lua/policy", "lua/sandbox", "lua/testing"];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        fs::create_dir_all(out.join(folder))?;
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            if file.extension().is_some_and(|extension| extension == "lua") {
                let code = compile(&file).map_err(|error| format!("{}: {error}", file.display()))?;
                fs::write(out.join(&file), code)?;
            }
        }
    }
    Ok(())
}

/// Names are kept, for Lua's messages. The sandbox knows its own code by the chunk's.
#[cfg(feature = "lua")]
fn compile(file: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let lua = mlua::Lua::new();
    Ok(lua.load(fs::read(file)?).set_name("=sfit").into_function()?.dump(false))
}

/// The module runs on the controller's Lua, which reads no other version's compiled code.
#[cfg(not(feature = "lua"))]
fn compile(file: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    Ok(fs::read(file)?)
}
