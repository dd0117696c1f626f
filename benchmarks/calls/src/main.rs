//! Runs `#[retry]` and its peers on the same work. Needs Linux, valgrind and binutils.
//!
//! With no argument it prints every table; `calls`, `waiting`, `scrub` or `build` prints one.

mod build_cost;
mod calls;
mod contenders;
mod guarded;
mod in_registers;
mod scrub;
mod services;
mod waiting;

use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => calls::report()
            .and_then(|()| waiting::report())
            .and_then(|()| scrub::report())
            .and_then(|()| build_cost::report()),
        ["calls"] => calls::report(),
        ["waiting"] => waiting::report(),
        ["scrub"] => scrub::report(),
        ["build"] => build_cost::report(),
        // The measurements above start this program again, as these.
        ["repeat", name, count] => calls::repeat(name, count.parse()?).map(drop),
        ["hold", name, count] => waiting::hold(name, count.parse()?),
        _ => bail!("expected `calls`, `waiting`, `scrub`, `build` or nothing"),
    }
}

fn run(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output)
}
