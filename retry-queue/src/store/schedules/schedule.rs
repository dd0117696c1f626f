//! When a worker's schedules tick.

use std::hash::Hasher;
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use retry_grammar::DurationText;

use crate::store::jobs::NewJob;
use crate::time::{self, Micros};

const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const MAX_CRON_BYTES: usize = 500;

pub(crate) struct Schedule {
    pub(crate) job: NewJob,
    /// A hash of the text and the arguments. With the kind, it identifies the schedule in the
    /// store.
    pub(crate) hash: i64,
    /// The hash that identified the schedule in format 2, which covered only the arguments.
    pub(crate) format_2_hash: i64,
    pub(crate) text: String,
    ticks: Ticks,
}

enum Ticks {
    Every(Micros),
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    pub(crate) fn every(period: Duration, job: NewJob) -> Result<Self, String> {
        if period < SHORTEST_PERIOD {
            return Err("its period must be at least 10 ms".to_owned());
        }
        let text =
            format!("every {}", DurationText(period.as_nanos().try_into().unwrap_or(u64::MAX)));
        Ok(Self::new(Ticks::Every(time::span(period)), text, job))
    }

    pub(crate) fn cron(line: &str, zone: &str, job: NewJob) -> Result<Self, String> {
        if line.len() > MAX_CRON_BYTES {
            return Err(format!("its cron line has over {MAX_CRON_BYTES} bytes"));
        }
        let (line, zone) = (line.split_whitespace().collect::<Vec<_>>().join(" "), zone.trim());
        let cron = parser_for(&line).parse(&line);
        let cron = cron.map_err(|error| format!("{line:?} is not a cron line: {error}"))?;
        let unknown =
            |_| format!("{zone:?} is not a time zone, such as \"Europe/Berlin\" or \"UTC\"");
        let zone = TimeZone::get(zone).map_err(unknown)?;
        let text = format!("{line} {}", zone.iana_name().unwrap_or("UTC"));
        let schedule = Self::new(Ticks::Cron(Box::new(cron), zone), text, job);
        if schedule.next_after(0) == Micros::MAX {
            return Err(format!("{line:?} names a time that never comes"));
        }
        Ok(schedule)
    }

    fn new(ticks: Ticks, text: String, job: NewJob) -> Self {
        // Sort the keys, because each process writes a `HashMap` among the arguments in a different
        // order.
        let mut args: serde_json::Value = serde_json::from_str(&job.args).unwrap_or_default();
        args.sort_all_objects();
        let format_2_hash = hash(&args.to_string());
        // Sort the arrays too, for a `HashSet`.
        sort_arrays(&mut args);
        Self { job, hash: hash(&format!("{text}\n{args}")), format_2_hash, text, ticks }
    }

    /// The first tick after `time`, or `Micros::MAX` if there is none.
    pub(crate) fn next_after(&self, time: Micros) -> Micros {
        match &self.ticks {
            Ticks::Every(period) => (time / period + 1).saturating_mul(*period),
            Ticks::Cron(cron, zone) => {
                let start = Timestamp::from_second(time / 1_000_000).unwrap_or(Timestamp::MAX);
                let next = cron.find_next_occurrence(&start.to_zoned_datetime(zone.clone()), false);
                next.map_or(Micros::MAX, |next| next.timestamp().as_microsecond())
            }
        }
    }
}

fn hash(text: &str) -> i64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish().cast_signed()
}

fn sort_arrays(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(sort_arrays);
            items.sort_by_cached_key(ToString::to_string);
        }
        serde_json::Value::Object(fields) => fields.values_mut().for_each(sort_arrays),
        _ => {}
    }
}

/// Reads `line` as Vixie cron does, where it matters whether a field starts with `*`.
fn parser_for(line: &str) -> CronParser {
    let fields: Vec<&str> = line.split(' ').collect();
    let (follows_real_time, needs_both_days) = match fields[usize::from(fields.len() > 5)..] {
        [minute, hour, day, _, weekday, ..] => (
            minute.starts_with('*') || hour.starts_with('*'),
            day.starts_with('*') || weekday.starts_with('*'),
        ),
        // A name such as `@hourly`, whose fields the parser tells apart itself.
        _ => (true, false),
    };
    // Under `All`, daylight saving neither drops nor doubles a tick.
    let rule = if follows_real_time { FixedTimeRule::NoWildcard } else { FixedTimeRule::All };
    CronParser::builder()
        .fixed_time_rule(rule)
        .dom_and_dow(needs_both_days)
        .sloppy_ranges(true)
        .build()
}
