//! Workers' machines against the store's real statements, on a simulated clock, under seeded faults.
//!
//! `SCHEDULES=100000 cargo test --release -p retry-queue --lib simulation` is the long form.

mod database;
mod rules;
mod schedule;
mod world;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::database::Database;
use self::rules::Counts;
use self::world::{Sabotage, World};

/// Stops at the first schedule that breaks a rule.
fn simulate(schedules: u64, sabotage: Option<Sabotage>) -> Result<Counts, String> {
    let next = AtomicU64::new(0);
    let work = || {
        let (database, mut counts) = (Database::new(), Counts::default());
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|seed| *seed < schedules)
        {
            counts += World::new(&database, seed, sabotage).run().map_err(|broken| {
                next.store(schedules, Relaxed);
                format!("seed {seed}: {broken}")
            })?;
        }
        Ok::<_, String>(counts)
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(work);
        let mut counts = work()?;
        counts += other.join().unwrap()?;
        Ok(counts)
    })
}

#[test]
fn no_schedule_of_faults_breaks_a_rule() {
    let schedules = std::env::var("SCHEDULES").map_or(2000, |count| count.parse().unwrap());
    let counts = simulate(schedules, None).unwrap();
    println!("{counts:?}");
    let Counts {
        take_overs,
        hand_backs,
        lost_claims,
        refunds,
        resumptions,
        refused_saves,
        twins,
        ticks,
    } = counts;
    assert!(
        [take_overs, hand_backs, lost_claims, refunds, resumptions, refused_saves, twins, ticks]
            .iter()
            .all(|count| *count > schedules / 100),
        "{counts:?}"
    );
}

#[test]
fn a_rule_that_is_broken_on_purpose_is_caught() {
    for (sabotage, complaint) in [
        (Sabotage::HurryTheWatch, "was charged"),
        (Sabotage::ForgetLostClaims, "was charged"),
        (Sabotage::SkipRefunds, "was charged"),
        (Sabotage::NeverStopJobs, "held twice"),
        (Sabotage::NeverWatch, "never ended"),
        (Sabotage::IgnoreTheRate, "the rate was broken"),
        (Sabotage::DropReports, "reported dead 0 times"),
    ] {
        let found = simulate(2000, Some(sabotage)).unwrap_err();
        assert!(found.contains(complaint), "{sabotage:?}: {found}");
    }
}
