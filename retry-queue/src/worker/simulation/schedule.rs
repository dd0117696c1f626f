//! The jobs and faults of one run. Times are in milliseconds.

use fastrand::Rng;

pub(super) type Millis = u64;

pub(super) const LEASE: Millis = 10_000;
pub(super) const WORKERS: usize = 3;
/// Between two ticks of the schedule, and two starts of the kind with a rate.
pub(super) const PERIOD: Millis = LEASE;
pub(super) const INTERVAL: Millis = LEASE / 4;

/// The kinds that the workers know. Nobody runs the jobs that report a death.
pub(super) const KINDS: [&str; 5] = ["async", "sync", "rated", "tick", "unique"];

pub(super) struct Job {
    pub(super) takes: Millis,
    pub(super) kind: &'static str,
    pub(super) dies: bool,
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
    /// When a job is pushed that always has the same unique value.
    pub(super) unique_pushes: Vec<Millis>,
}

impl Schedule {
    /// `None` for a job that came later.
    pub(super) fn job(&self, id: crate::JobId) -> Option<&Job> {
        self.jobs.get(usize::try_from(id.0 - 1).unwrap())
    }

    pub(super) fn draw(rng: &mut Rng) -> Self {
        let is_file = rng.bool();
        let job = |rng: &mut Rng| Job {
            takes: if rng.bool() { rng.u64(..LEASE / 5) } else { rng.u64(..2 * LEASE) },
            kind: ["async", "sync", "rated", "async"][rng.usize(..4)],
            dies: rng.u8(..5) == 0,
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
        let unique_pushes = (0..3).map(|_| rng.u64(..LEASE)).collect();
        Self { is_file, jobs, faults, unique_pushes }
    }
}
