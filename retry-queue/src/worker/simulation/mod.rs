//! Workers' machines against the store's real statements, on a simulated clock. Each seed draws jobs with
//! options in any combination, operators' commands, and faults.
//!
//! `SCHEDULES=100000 cargo test --release -p retry-queue --lib simulation` is the long form.

mod database;
mod draw;
mod lease_rules;
mod promises;
mod world;

use std::collections::BTreeMap;

use self::database::Database;
use self::world::{Sabotage, World};

/// An error that describes the broken rule, if there is one.
type Verdict = Result<(), String>;

/// How often each of the rarer paths was taken.
type Counts = BTreeMap<&'static str, u64>;

const RARE_PATHS: [&str; 21] = [
    "absorbed pushes",
    "cancels",
    "follow-ups",
    "full kinds",
    "hand-backs",
    "holds",
    "jobs behind another",
    "key rates",
    "lost claims",
    "merges",
    "postponements",
    "purges",
    "refunds",
    "refused saves",
    "relaunches",
    "replacements",
    "resumptions",
    "runs alone",
    "take-overs",
    "ticks",
    "undecodable",
];

fn simulate(database: &Database, seeds: impl Iterator<Item = u64>) -> Counts {
    let mut all = Counts::new();
    for seed in seeds {
        let counts = World::new(database, seed, None).run();
        for (path, count) in counts.unwrap_or_else(|broken| panic!("seed {seed}: {broken}")) {
            *all.entry(path).or_default() += count;
        }
    }
    all
}

fn schedules(usual: u64) -> u64 {
    std::env::var("SCHEDULES").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn no_schedule_breaks_a_rule_on_sqlite() {
    let schedules = schedules(400);
    let half = |first| simulate(&Database::sqlite(), (first..schedules).step_by(2));
    let halves = std::thread::scope(|scope| {
        [0, 1].map(|first| scope.spawn(move || half(first))).map(|it| it.join().unwrap())
    });
    for path in RARE_PATHS {
        let count: u64 = halves.iter().filter_map(|counts| counts.get(path)).sum();
        println!("{path}: {count}");
        assert!(count > schedules / 100, "{path} happened only {count} times");
    }
}

#[cfg(feature = "postgres")]
#[test]
fn no_schedule_breaks_a_rule_on_postgres() {
    let Some(database) = Database::postgres() else { return };
    let counts = simulate(&database, 0..schedules(400) / 40);
    assert!(
        ["merges", "take-overs", "holds"].iter().all(|path| counts.contains_key(path)),
        "{counts:?}"
    );
}

#[test]
fn each_check_catches_a_rule_that_is_broken_on_purpose() {
    let (database, mut missed) = (Database::sqlite(), Vec::new());
    for (sabotage, complaint) in [
        (Sabotage::HurryTheWatch, "was charged"),
        (Sabotage::ForgetLostClaims, "was charged"),
        (Sabotage::SkipRefunds, "was charged"),
        (Sabotage::ChargePostponements, "has used"),
        (Sabotage::NeverStopJobs, "held twice"),
        (Sabotage::NeverWatch, "never ended"),
        (Sabotage::IgnoreTheRate, "the rate was broken"),
        (Sabotage::DropReports, "was never run"),
        (Sabotage::RepeatReports, "was reported dead twice"),
        (Sabotage::LetRunningJobsAbsorb, "was never run"),
        (Sabotage::ForgetUniqueValues, "was not absorbed"),
        (Sabotage::ForgetUniqueValues, "beside its waiting duplicate"),
        (Sabotage::ForgetUniqueValues, "held twice"),
        (Sabotage::ForgetWaits, "before it was due"),
        (Sabotage::ForgetHolds, "under a hold"),
        (Sabotage::ForgetPauses, "while its kind was paused"),
        (Sabotage::ForgetCancels, "after its cancel"),
        (Sabotage::ForgetCheckpoints, "lost its checkpoint"),
        (Sabotage::StretchSpreads, "outside its spread"),
        (Sabotage::NameSchedulesApart, "a tick made two jobs"),
        (Sabotage::ForgetOrder, "out of order"),
        (Sabotage::ForgetPriorities, "passed a more urgent job"),
        (Sabotage::ForgetReplacements, "was not replaced"),
        (Sabotage::IgnoreConcurrency, "past its kind's concurrency"),
        (Sabotage::IgnoreKeyRates, "its key's rate was broken"),
        (Sabotage::DropFollowUps, "was never run"),
        (Sabotage::PushFollowUpsAtOnce, "did not succeed was pushed"),
        (Sabotage::Dawdle, "has been free to start"),
        (Sabotage::DeleteEntries, "the counts differ"),
    ] {
        let is_caught = |seed| {
            World::new(&database, seed, Some(sabotage))
                .run()
                .is_err_and(|it| it.contains(complaint))
        };
        let seed = (0..300).find(|seed| is_caught(*seed));
        println!("{sabotage:?}: {complaint:?} at seed {seed:?}");
        missed.extend(seed.is_none().then_some(sabotage));
    }
    assert_eq!(missed, []);
}
