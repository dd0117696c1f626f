//! What one seed draws: jobs and their options, operators' commands, and faults. Times are in milliseconds.

use std::collections::BTreeMap;

use fastrand::Rng;

pub(super) type Millis = u64;

pub(super) const LEASE: Millis = 10_000;
pub(super) const WORKERS: usize = 3;
/// Between two ticks of the schedule, and two starts under a `rate` or a `key_rate`.
pub(super) const PERIOD: Millis = LEASE;
pub(super) const INTERVAL: Millis = LEASE / 4;

pub(super) const KINDS: [&str; 4] = ["async", "sync", "rated", "tick"];
/// Everything that was drawn has begun by then.
pub(super) const HORIZON: Millis = 4 * LEASE;

/// The options that all jobs of a kind share.
#[derive(Clone, Copy, Debug)]
pub(super) struct KindOptions {
    pub(super) concurrency: Option<u32>,
    pub(super) is_ordered: bool,
    pub(super) has_key_rate: bool,
}

/// A job's options, and what it does when it runs.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) kind: &'static str,
    pub(super) key: Option<&'static str>,
    pub(super) unique: Option<&'static str>,
    pub(super) priority: i16,
    pub(super) options: KindOptions,
    pub(super) replaces: bool,
    /// The position of the plan that each of its tries gives to `then`.
    pub(super) follow_up: Option<usize>,
    pub(super) delay: Millis,
    pub(super) takes: Millis,
    /// How its first tries end. Any further one succeeds.
    pub(super) endings: Vec<Ending>,
    /// For how long each of those asks to slow down.
    pub(super) slow_down: Option<Millis>,
    /// The first worker cannot decode it.
    pub(super) is_of_new_format: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Retry(Millis),
    Postpone(Millis),
    /// With the position of the plan that `on_dead` pushes.
    Die(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Push {
        plan: usize,
        by_statement: bool,
    },
    Pause(&'static str),
    Resume(&'static str),
    /// The job of one of the pushes so far, by its position modulo their number.
    Cancel(usize),
    Relaunch {
        spread: Millis,
        keeps_tries: bool,
    },
    Purge,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The process dies, and another starts a little later.
    Crash(usize),
    /// It shuts down, dies a while after its loop has returned, and is replaced.
    Deploy(usize),
    /// The whole process freezes.
    Pause(usize, Millis),
    /// Its runtime freezes, while its keeper and sync jobs keep running.
    BlockRuntime(usize, Millis),
    /// It cannot reach a server. The request on its way may still be carried out.
    Partition(usize, Millis),
    /// Nobody gets through: a server is down, or a file is locked.
    Outage(Millis),
    StepClock(i64),
}

pub(super) struct Draw {
    pub(super) is_file: bool,
    /// The first plan is for the schedule's job, and the next two are for `on_dead` jobs and
    /// follow-ups.
    pub(super) plans: Vec<Plan>,
    pub(super) kinds: BTreeMap<&'static str, KindOptions>,
    pub(super) commands: Vec<(Millis, Command)>,
    pub(super) faults: Vec<(Millis, Fault)>,
    /// For each worker, a kind that it does not know.
    pub(super) unknown_kinds: [Option<&'static str>; WORKERS],
}

impl Plan {
    fn new(
        rng: &mut Rng,
        position: usize,
        is_harsh: bool,
        kinds: &BTreeMap<&str, KindOptions>,
    ) -> Self {
        let ending = |rng: &mut Rng| match rng.u8(..4) {
            0 | 1 => Ending::Retry([0, rng.u64(..LEASE)][rng.usize(..2)]),
            2 => Ending::Postpone(rng.u64(..LEASE)),
            _ => Ending::Die(rng.usize(1..3)),
        };
        let is_pushed_by_user = position > 2;
        let is_long = is_pushed_by_user && rng.u8(..4) <= u8::from(is_harsh);
        let longest = if is_long { if is_harsh { 4 * LEASE } else { LEASE } } else { LEASE / 5 };
        let kind = if position == 0 {
            "tick"
        } else {
            ["async", "sync", "rated", "async"][rng.usize(..4)]
        };
        let options = kinds[kind];
        let needs_key = options.is_ordered || options.has_key_rate;
        let unique = [None, None, Some("x"), Some("x"), Some("y")][rng.usize(..5)]
            .filter(|_| !options.is_ordered);
        Self {
            kind,
            options,
            key: [Some("a"), Some("b"), None, None][rng.usize(..if needs_key { 2 } else { 4 })],
            unique,
            replaces: is_pushed_by_user && unique.is_some() && rng.u8(..3) == 0,
            follow_up: (is_pushed_by_user && rng.u8(..4) == 0).then(|| rng.usize(1..3)),
            priority: [0, 0, 0, 5, -5][rng.usize(..5)],
            delay: if is_pushed_by_user && rng.u8(..4) == 0 { rng.u64(..LEASE) } else { 0 },
            takes: rng.u64(..longest),
            endings: (0..if is_pushed_by_user { rng.usize(..3) } else { 0 })
                .map(|_| ending(rng))
                .collect(),
            slow_down: (rng.u8(..3) == 0).then(|| rng.u64(..LEASE)),
            is_of_new_format: rng.u8(..6) == 0,
        }
    }
}

fn commands(rng: &mut Rng, plans: usize) -> Vec<(Millis, Command)> {
    let mut commands = Vec::new();
    for _ in 0..rng.usize(6..14) {
        let time = if rng.bool() { 0 } else { rng.u64(..2 * LEASE) };
        commands.push((
            time,
            Command::Push { plan: rng.usize(3..plans), by_statement: rng.u8(..3) == 0 },
        ));
    }
    for _ in 0..rng.usize(..5) {
        let (time, kind) = (rng.u64(..3 * LEASE), KINDS[rng.usize(..KINDS.len())]);
        let command = match rng.u8(..7) {
            0 => Command::Pause(kind),
            1..=3 => Command::Cancel(rng.usize(..100)),
            4 | 5 => Command::Relaunch {
                spread: [0, LEASE, LEASE][rng.usize(..3)],
                keeps_tries: rng.bool(),
            },
            _ => Command::Purge,
        };
        commands.push((time, command));
        if let Command::Pause(_) = command {
            commands.push((time + rng.u64(..LEASE), Command::Resume(kind)));
        }
    }
    commands
}

impl Draw {
    pub(super) fn new(rng: &mut Rng) -> Self {
        const DEPLOY: u8 = 1;
        const PARTITION: u8 = 4;
        // A harsh draw has longer jobs and more faults.
        let (is_file, is_harsh) = (rng.u8(..3) == 0, rng.bool());
        let options = KINDS.map(|kind| {
            let concurrency = (rng.u8(..4) == 0).then(|| rng.u32(1..3));
            (
                kind,
                KindOptions {
                    concurrency,
                    is_ordered: rng.u8(..4) == 0,
                    has_key_rate: rng.u8(..5) == 0,
                },
            )
        });
        let mut options = BTreeMap::from(options);
        let mut plans: Vec<Plan> = (0..rng.usize(5..10))
            .map(|position| Plan::new(rng, position, is_harsh, &options))
            .collect();
        let commands = commands(rng, plans.len());
        let mut kinds = KINDS;
        rng.shuffle(&mut kinds);
        let unknown_kinds = std::array::from_fn(|worker| rng.bool().then_some(kinds[worker]));
        // Some bugs show only when no other fault could explain the symptom.
        let only_sort = rng.bool().then(|| rng.u8(..9));
        // A deploy gives a try back only for a sync job without a key that outlives its process.
        if only_sort == Some(DEPLOY) {
            for plan in plans.iter_mut().skip(3).step_by(2) {
                (plan.kind, plan.key, plan.takes) = ("sync", None, rng.u64(LEASE..4 * LEASE));
            }
            let keyless = KindOptions { is_ordered: false, has_key_rate: false, ..options["sync"] };
            options.insert("sync", keyless);
            for plan in &mut plans {
                plan.options = options[plan.kind];
            }
        }
        // A worker that is cut off must stop a job only if that is long, and another wants its key.
        if only_sort == Some(PARTITION) {
            for plan in plans.iter_mut().skip(3) {
                (plan.key, plan.takes) = (Some("a"), rng.u64(LEASE..3 * LEASE));
            }
        }
        let fault = |rng: &mut Rng| {
            let (worker, length) = (rng.usize(..WORKERS), rng.u64(..4 * LEASE));
            let fault = match only_sort.unwrap_or_else(|| rng.u8(..9)) {
                0 => Fault::Crash(worker),
                DEPLOY => Fault::Deploy(worker),
                2 => Fault::Pause(worker, length),
                3 => Fault::BlockRuntime(worker, length),
                PARTITION | 5 if !is_file => Fault::Partition(worker, length),
                4..=6 => Fault::Outage(length),
                _ => Fault::StepClock([3_600_000, 7000, -7000][rng.usize(..3)]),
            };
            // Often in the first moments, when the claims are on their way.
            (if rng.u8(..4) == 0 { rng.u64(..60) } else { rng.u64(..2 * LEASE) }, fault)
        };
        let faults =
            (0..rng.usize(if is_harsh { 3..8 } else { 0..3 })).map(|_| fault(rng)).collect();
        Self { is_file, plans, kinds: options, commands, faults, unknown_kinds }
    }
}
