//! Plans the runs of `explore`, and reports their results.

use core::fmt::{self, Write};
use std::collections::{BTreeSet, VecDeque};
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use crate::panics::Payload;
use crate::panics::with_std::Panic;
use crate::recording::disturbance::{Disturbance, Plan, Reason};
use crate::recording::faults::Faults;
use crate::recording::state::{Recording, State};

/// What [`explore`](super::explore) tried. Its `Display` prints the whole report.
#[derive(Clone, Debug, Default)]
pub struct Explored {
    runs: usize,
    disturbed: BTreeSet<String>,
    left_alone: BTreeSet<(String, String)>,
    unreached: Vec<String>,
}

impl Explored {
    /// How often the scenario ran, the undisturbed run included.
    #[must_use]
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// The paths of the functions that met a fault. A layer or a middleware is listed by its
    /// `name`.
    pub fn disturbed(&self) -> impl Iterator<Item = &str> {
        self.disturbed.iter().map(String::as_str)
    }

    /// Each function that was left alone in some attempt, and why.
    pub fn left_alone(&self) -> impl Iterator<Item = (&str, &str)> {
        self.left_alone.iter().map(|(name, why)| (name.as_str(), why.as_str()))
    }

    /// The faults that did not happen in their run, although their attempt was made. Real I/O
    /// returns `Pending` a different number of times in each run, so an attempt may end before the
    /// point where it was to be cut.
    pub fn unreached(&self) -> impl Iterator<Item = &str> {
        self.unreached.iter().map(String::as_str)
    }
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} runs passed", self.runs)?;
        self.disturbed().try_for_each(|name| write!(f, "\n- disturbed `{name}`"))?;
        self.left_alone()
            .try_for_each(|(name, why)| write!(f, "\n- left `{name}` alone: {why}"))?;
        self.unreached().try_for_each(|fault| write!(f, "\n- did not get to try {fault}"))
    }
}

pub(super) struct Exploration {
    faults: Faults,
    to_try: VecDeque<Disturbance>,
    explored: Explored,
}

impl Exploration {
    pub(super) fn new(faults: &Faults) -> Self {
        let faults = faults.clone().fresh_guards();
        Self { faults, to_try: VecDeque::new(), explored: Explored::default() }
    }

    pub(super) fn next_run(&mut self) -> Option<Recording> {
        let plan = match self.explored.runs {
            0 => Plan::Survey { found: Vec::new(), left_alone: BTreeSet::new() },
            _ => Plan::Disturb { target: self.to_try.pop_front()?, has_happened: false },
        };
        self.explored.runs += 1;
        Some(Recording::with_plan(self.faults.clone(), plan))
    }

    #[track_caller]
    pub(super) fn judge(&mut self, recording: Recording, ran: Result<(), Panic>) {
        let state = recording.into_state();
        let Plan::Disturb { target, has_happened } = state.plan else {
            // A scenario that fails undisturbed is an ordinary failing test.
            ran.unwrap_or_else(|panic| panic.resume());
            state.check();
            return self.plan_runs(state);
        };
        let counts = state.log.counts.get(&target.at.callee);
        let was_attempted = counts.is_some_and(|counts| counts.attempts >= target.at.occurrence);
        let not_repeatable =
            "Each run must do the same, so set up all its state inside the scenario.";
        match (ran, has_happened) {
            (Ok(()), true) => {
                self.explored.disturbed.insert(target.at.callee.to_string());
            }
            (Err(panic), true) => panic!(
                "a retry is not safe: the scenario passes undisturbed, and fails with {target}:\n\n{}\n\n{}",
                panic.message(),
                target.advice(),
            ),
            (Ok(()), false) if was_attempted => self.explored.unreached.push(target.to_string()),
            (Ok(()), false) => panic!(
                "the scenario was to run with {target}, but this time it did not make that attempt. {not_repeatable}"
            ),
            (Err(panic), false) => panic!(
                "the scenario passed once, and failed when it ran again before any fault:\n\n{}\n\n{not_repeatable}",
                panic.message(),
            ),
        }
    }

    #[track_caller]
    fn plan_runs(&mut self, survey: State) {
        let Plan::Survey { found, mut left_alone } = survey.plan else { return };
        for callee in survey.log.counts.into_keys() {
            if !found.iter().any(|it| it.at.callee == callee)
                && !left_alone.iter().any(|it| it.0 == callee)
            {
                left_alone.insert((callee, Reason::NeverSucceeded.to_string()));
            }
        }
        self.explored.left_alone =
            left_alone.into_iter().map(|(it, why)| (it.to_string(), why)).collect();
        for name in &self.faults.included {
            let why = self.explored.left_alone().map(|(name, why)| format!("\n- `{name}`: {why}"));
            assert!(
                found.iter().any(|it| it.at.callee.is_named(name)),
                "`{name}` is included, but cannot be disturbed:{}",
                why.collect::<String>()
            );
        }
        let (runs, limit) = (found.len() + 1, self.faults.max_runs);
        assert!(
            runs <= limit,
            "exploring this scenario takes {runs} runs, and the limit is {limit}; make it smaller, leave a \
             function out with `Faults::skip`, or raise `Faults::max_runs`"
        );
        self.to_try = found.into();
    }

    #[track_caller]
    pub(super) fn into_explored(self) -> Explored {
        if self.explored.disturbed.is_empty() {
            let mut why = String::new();
            for (name, reason) in self.explored.left_alone() {
                let _ = write!(why, "\n- `{name}`: {reason}");
            }
            for fault in self.explored.unreached() {
                let _ = write!(why, "\n- no run got as far as {fault}");
            }
            if why.is_empty() {
                why.push_str(
                    " it made no retried call on its own thread or task. Calls in a spawned task or an inner \
                     `record` are not seen, nor are streams, `Retries` and jobs.",
                );
            }
            panic!("no call in the scenario could be disturbed, so it shows nothing:{why}");
        }
        self.explored
    }
}
