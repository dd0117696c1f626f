//! What one call costs: instructions, size, allocations, clock reads, and time with two failures.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use crate::contenders::{Outcome, awaited, blocking, without_wait};

const CALLS: u64 = 10_000;

type Call = fn(&Cell<u64>) -> Outcome;

/// The first of each kind is the baseline.
const BLOCKING: [(&str, Call); 6] = [
    ("sync bare", blocking::bare),
    ("sync loop written by hand", blocking::by_hand),
    ("sync retry-core", blocking::ours),
    ("sync retry-core, with a deadline", blocking::ours_with_deadline),
    ("sync retry", blocking::retry),
    ("sync backon", blocking::backon),
];
const AWAITED: [(&str, Call); 6] = [
    ("async bare", |failures| poll_once(awaited::bare(failures))),
    ("async loop written by hand", |failures| poll_once(awaited::by_hand(failures))),
    ("async retry-core", |failures| poll_once(awaited::ours(failures))),
    ("async tokio-retry", |failures| poll_once(awaited::tokio_retry(failures))),
    ("async tryhard", |failures| poll_once(awaited::tryhard(failures))),
    ("async backon", |failures| poll_once(awaited::backon(failures))),
];

/// Makes, polls and drops a future. It is hidden from the optimiser, as it would be in a task.
fn poll_once(future: impl Future<Output = Outcome>) -> Outcome {
    let future: Pin<&mut dyn Future<Output = Outcome>> = pin!(future);
    match black_box(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => panic!("a success does not wait"),
    }
}

pub fn repeat(name: &str, count: u64) -> Result<()> {
    let (_, call) = BLOCKING
        .iter()
        .chain(&AWAITED)
        .find(|(known, _)| *known == name)
        .context("unknown contender")?;
    let failures = Cell::new(0);
    for _ in 0..count {
        black_box(call)(black_box(&failures))?;
    }
    Ok(())
}

/// What `read` finds in valgrind's log, per call. Two runs cancel the program's start.
fn per_call(name: &str, tool: &[&str], read: fn(&str) -> Option<f64>) -> Result<f64> {
    let measure = |count: u64| {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(tool).arg(std::env::current_exe()?).args([
            "repeat",
            name,
            &count.to_string(),
        ]);
        read(&String::from_utf8_lossy(&crate::run(&mut valgrind)?.stderr))
            .context("unexpected output of valgrind")
    };
    Ok((measure(2 * CALLS)? - measure(CALLS)?) / CALLS as f64)
}

fn instructions(name: &str) -> Result<f64> {
    per_call(name, &["--tool=callgrind", "--callgrind-out-file=/dev/null"], |log| {
        log.split_once("Collected :")?.1.split_whitespace().next()?.parse().ok()
    })
}

/// Under valgrind, reading the clock is a system call.
fn clock_reads(name: &str) -> Result<f64> {
    per_call(name, &["--tool=none", "--trace-syscalls=yes"], |log| {
        Some(log.matches("sys_clock_gettime").count() as f64)
    })
}

fn allocations(name: &str) -> Result<f64> {
    let before = ALLOCATIONS.load(Relaxed);
    repeat(name, CALLS)?;
    Ok((ALLOCATIONS.load(Relaxed) - before) as f64 / CALLS as f64)
}

pub fn report() -> Result<()> {
    println!(
        "| A call that succeeds | Instructions added | Allocations | Clock reads |\n|---|---|---|---|"
    );
    for [(bare, _), contenders @ ..] in [BLOCKING, AWAITED] {
        let baseline = instructions(bare)?;
        for (name, _) in contenders {
            let added = instructions(name)? - baseline;
            println!("| {name} | {added:.0} | {} | {} |", allocations(name)?, clock_reads(name)?);
        }
    }

    println!("\n| Async | Size of the future | Two failures at zero wait |\n|---|---|---|");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    macro_rules! row {
        ($name:literal, $function:ident) => {
            let size = size_of_val(&awaited::$function(&Cell::new(0)));
            let time = runtime.block_on(median_time(without_wait::$function))?;
            println!("| {} | {size} bytes | {time:.1?} |", $name);
        };
    }
    row!("retry-core", ours);
    row!("tokio-retry", tokio_retry);
    row!("tryhard", tryhard);
    row!("backon", backon);
    Ok(())
}

async fn median_time<F: Future<Output = Outcome>>(
    call: fn(&'static Cell<u64>) -> F,
) -> Result<Duration> {
    let failures: &'static Cell<u64> = Box::leak(Box::default());
    let mut times = Vec::new();
    for _ in 0..201 {
        failures.set(2);
        let start = Instant::now();
        call(failures).await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call is passed to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;
