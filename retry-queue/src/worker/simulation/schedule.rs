//! The jobs and faults of one run. Times are in milliseconds.

use fastrand::Rng;

pub(super) type Millis = u64;

pub(super) const LEASE: Millis = 10_000;
pub(super) const WORKERS: usize = 3;

pub(super) struct Job {
    pub(super) takes: Millis,
    pub(super) is_sync: bool,
    pub(super) key: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The process dies, and another starts a little later.
    Crash(usize),
    /// It shuts down, dies a while after its loop has returned, and is replaced.
    Deploy(usize),
    /// The whole process stands still.
    Pause(usize, Millis),
    /// Its runtime stands still, and its keeper and sync jobs do not.
    BlockRuntime(usize, Millis),
    /// It cannot reach a server. The request on its way may still be carried out.
    Partition(usize, Millis),
    /// Nobody gets through: a server is down, or a file is locked.
    Outage(Millis),
    StepClock(i64),
}

pub(super) struct Schedule {
    pub(super) is_file: bool,
    pub(super) jobs: Vec<Job>,
    pub(super) faults: Vec<(Millis, Fault)>,
}

impl Schedule {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        let is_file = rng.bool();
        let job = |rng: &mut Rng| Job {
            takes: if rng.bool() { rng.u64(..LEASE / 5) } else { rng.u64(..2 * LEASE) },
            is_sync: rng.u8(..4) == 0,
            key: [None, None, None, Some("a"), Some("b")][rng.usize(..5)],
        };
        let jobs = (0..rng.usize(4..9)).map(|_| job(rng)).collect();
        let fault = |rng: &mut Rng| {
            let (worker, length) = (rng.usize(..WORKERS), rng.u64(..3 * LEASE));
            let fault = match rng.u8(..9) {
                0 => Fault::Crash(worker),
                1 => Fault::Deploy(worker),
                2 => Fault::Pause(worker, length),
                3 => Fault::BlockRuntime(worker, length),
                4 | 5 if !is_file => Fault::Partition(worker, length),
                4..=6 => Fault::Outage(length),
                _ => Fault::StepClock([3_600_000, 7000, -7000][rng.usize(..3)]),
            };
            // Often in the first moments, when the claims are on their way.
            (if rng.u8(..4) == 0 { rng.u64(..60) } else { rng.u64(..2 * LEASE) }, fault)
        };
        let faults = (0..rng.usize(1..5)).map(|_| fault(rng)).collect();
        Self { is_file, jobs, faults }
    }
}
