//! `retryctl explain`: the waits of a back-off.

use std::time::Duration;

use anyhow::Result;
use retry_queue::__operator::exactly;
use serde::Serialize;

use crate::output::{Layout, Output};
use crate::tables::table;

#[derive(Serialize)]
struct Explanation {
    backoff: String,
    /// Whether the waits are random, so that these are only one sample.
    random: bool,
    waits: Vec<Wait>,
}

#[derive(Serialize)]
struct Wait {
    after_try: u16,
    seconds: f64,
    total_seconds: f64,
}

pub fn explain(text: &str, waits: u16, output: &mut Output) -> Result<()> {
    let backoff: retry_core::Backoff = match text.parse() {
        Ok(backoff) => backoff,
        Err(error) => return crate::usage(format!("invalid back-off: {error}")),
    };
    let random = retry_grammar::parse_backoff(text).is_ok_and(|schedule| {
        schedule.spread != retry_grammar::Spread::None
            || matches!(schedule.curve, retry_grammar::Curve::Decorrelated(_))
    });
    let mut total = Duration::ZERO;
    let steps = (1..=waits).zip(backoff.delays()).map(|(after_try, wait)| {
        // Round a random wait down to milliseconds, as the further digits are noise.
        let noise =
            if random && wait.as_millis() > 9 { wait.subsec_nanos() % 1_000_000 } else { 0 };
        let wait = wait.saturating_sub(Duration::from_nanos(noise.into()));
        total = total.saturating_add(wait);
        (after_try, wait, total)
    });
    let steps: Vec<_> = steps.collect();

    let waits = steps.iter().map(|&(after_try, wait, total)| Wait {
        after_try,
        seconds: wait.as_secs_f64(),
        total_seconds: total.as_secs_f64(),
    });
    let explanation = Explanation { backoff: backoff.to_string(), random, waits: waits.collect() };
    output.print(&explanation, || {
        let header = ["AFTER TRY", "WAIT", "TOTAL"];
        let rows = steps
            .iter()
            .map(|&(n, wait, total)| vec![n.to_string(), exactly(wait), exactly(total)]);
        let remark = if random { "\n\nThe waits are random; this is one draw." } else { "" };
        format!("{backoff}\n\n{}{remark}", table(&header, rows, Layout::Piped, 1))
    })
}
