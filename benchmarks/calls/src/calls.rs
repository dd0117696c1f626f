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
use crate::{guarded, in_registers, services};

const CALLS: u64 = 2000;

pub type Call = Box<dyn FnMut(&Cell<u64>) -> Outcome>;

/// The first of each group is its baseline. Needs a runtime to have been entered.
fn groups() -> Vec<Vec<(&'static str, Call)>> {
    vec![
        vec![
            ("sync bare", by_pointer(blocking::bare)),
            ("sync loop written by hand", by_pointer(blocking::by_hand)),
            ("sync retry-core", by_pointer(blocking::ours)),
            ("sync retry-core, with a deadline", by_pointer(blocking::ours_with_deadline)),
            ("sync retry", by_pointer(blocking::retry)),
            ("sync backon", by_pointer(blocking::backon)),
        ],
        vec![
            ("async bare", Box::new(|failures| poll_once(awaited::bare(failures)))),
            (
                "async loop written by hand",
                Box::new(|failures| poll_once(awaited::by_hand(failures))),
            ),
            ("async retry-core", Box::new(|failures| poll_once(awaited::ours(failures)))),
            ("async tokio-retry", Box::new(|failures| poll_once(awaited::tokio_retry(failures)))),
            ("async tryhard", Box::new(|failures| poll_once(awaited::tryhard(failures)))),
            ("async backon", Box::new(|failures| poll_once(awaited::backon(failures)))),
        ],
        in_registers::blocking(),
        in_registers::awaited(),
        guarded::contenders(),
        services::layers(),
        services::middlewares(),
    ]
}

fn by_pointer(call: fn(&Cell<u64>) -> Outcome) -> Call {
    Box::new(move |failures| black_box(call)(failures))
}

/// Makes, polls and drops a future. It is hidden from the optimiser, as it would be in a task.
pub fn poll_once<T>(future: impl Future<Output = T>) -> T {
    let future: Pin<&mut dyn Future<Output = T>> = pin!(future);
    match black_box(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => panic!("a success does not wait"),
    }
}

/// As `poll_once`, for a future that may suspend.
pub fn drive<T>(future: impl Future<Output = T>) -> T {
    let future: Pin<&mut dyn Future<Output = T>> = pin!(future);
    let mut future = black_box(future);
    loop {
        if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            return outcome;
        }
    }
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_time().build()?)
}

/// Returns the allocations of one call.
pub fn repeat(name: &str, count: u64) -> Result<f64> {
    let runtime = runtime()?;
    let _inside = runtime.enter();
    let (_, mut call) = groups()
        .into_iter()
        .flatten()
        .find(|(known, _)| *known == name)
        .context("unknown contender")?;
    let failures = Cell::new(0);
    call(&failures)?;
    let before = ALLOCATIONS.load(Relaxed);
    for _ in 0..count {
        black_box(&mut call)(black_box(&failures))?;
    }
    Ok((ALLOCATIONS.load(Relaxed) - before) as f64 / count as f64)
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

pub fn report() -> Result<()> {
    println!(
        "| A call that succeeds | Instructions added | Allocations | Clock reads |\n|---|---|---|---|"
    );
    let runtime = runtime()?;
    let (groups, sizes) = runtime.block_on(async { (groups(), guarded::sizes()) });
    for group in groups {
        let baseline = instructions(group[0].0)?;
        for (name, _) in &group[1..] {
            let added = instructions(name)? - baseline;
            println!(
                "| {name} | {added:.0} | {:.0} | {:.0} |",
                repeat(name, CALLS)?,
                clock_reads(name)?
            );
        }
    }
    println!("\nBytes of the guarded futures: {sizes:?}");

    println!("\n| Async | Size of the future | Two failures at zero wait |\n|---|---|---|");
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
