//! Many calls, each in its own task, all waiting for their second try.

use std::cell::Cell;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use tokio::task::LocalSet;

use crate::contenders::{Outcome, for_an_hour};

pub fn report() -> Result<()> {
    println!(
        "\n| Calls waiting | Library | Bytes per call | Threads added | Time to start them |\n|---|---|---|---|---|"
    );
    for count in ["100000", "1000000"] {
        for name in ["retry-core", "backon"] {
            let output =
                crate::run(Command::new(std::env::current_exe()?).args(["hold", name, count]))?;
            print!("{}", String::from_utf8(output.stdout)?);
        }
    }
    Ok(())
}

/// Prints one row. It has a process to itself, so that freed memory cannot flatter it.
pub fn hold(name: &str, count: u64) -> Result<()> {
    match name {
        "retry-core" => measure(name, count, for_an_hour::ours),
        "backon" => measure(name, count, for_an_hour::backon),
        _ => bail!("unknown contender"),
    }
}

fn measure<F>(name: &str, count: u64, call: fn(&'static Cell<u64>) -> F) -> Result<()>
where
    F: Future<Output = Outcome> + 'static,
{
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let yet_to_fail: &'static Cell<u64> = Box::leak(Box::new(Cell::new(count)));
    LocalSet::new().block_on(&runtime, async {
        let (kilobytes, threads, start) = (status("VmRSS:")?, status("Threads:")?, Instant::now());
        for _ in 0..count {
            tokio::task::spawn_local(call(yet_to_fail));
        }
        while yet_to_fail.get() > 0 {
            tokio::task::yield_now().await;
        }
        let time = start.elapsed();
        let bytes = (status("VmRSS:")? - kilobytes) * 1024 / count;
        println!("| {count} | {name} | {bytes} | {} | {time:.0?} |", status("Threads:")? - threads);
        Ok(())
    })
}

fn status(field: &str) -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let value = status.split_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(value.context("no such field")?.parse()?)
}
