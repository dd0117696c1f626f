//! Counts, groups and jobs as tables.

use std::iter::once;
use std::time::Duration;

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, presets};
use retry_queue::__operator::{
    Audience, KeyStats, describe_hold, problem, relative, roughly, stalls, when,
};
use retry_queue::{ErrorGroup, JobRecord, KindStats, State};

use crate::output::{Layout, printable};

/// The columns of free text, which are narrowed to fit a terminal.
const FLEXIBLE: &[&str] = &["KIND", "ARGUMENTS", "ROOT CAUSE", "NEXT DUE", "KEY", "HELD BY"];

/// Columns without borders. In a pipe a row is one line, so that `grep` and `awk` work. At a terminal it may
/// take `height`. A row may have more cells than the header has.
pub fn table(
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
    layout: Layout,
    height: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_truncation_indicator("…");
    for cells in once(header.iter().map(ToString::to_string).collect()).chain(rows) {
        let mut row = Row::from(cells.iter().take(header.len()).map(|cell| printable(cell)));
        row.max_height(height);
        table.add_row(row);
    }
    if layout == Layout::Terminal {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    for (position, (column, name)) in table.column_iter_mut().zip(header).enumerate() {
        column.set_padding((0, if position + 1 < header.len() { 2 } else { 0 }));
        if !FLEXIBLE.contains(name) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        } else if height == 1 {
            // No cell has one, so text is cut at the column's edge and not at a word.
            column.set_delimiter('\0');
        }
    }
    table.trim_fmt()
}

pub fn stats(stats: &[KindStats], layout: Layout) -> String {
    if stats.is_empty() {
        return "No jobs.".to_owned();
    }
    let mut header =
        vec!["KIND", "QUEUED", "RUNNING", "RETRYING", "SUCCEEDED", "DEAD", "CANCELLED", "NEXT DUE"];
    let rows = stats.iter().map(|it| {
        let counts = [it.queued, it.running, it.retrying, it.succeeded, it.dead, it.cancelled];
        let rest = [
            it.next_due_at.map(relative).unwrap_or_default(),
            roughly(it.lag),
            it.lapsed.to_string(),
            if it.paused { "yes" } else { "no" }.to_owned(),
        ];
        once(it.kind.clone()).chain(counts.map(|count| count.to_string())).chain(rest).collect()
    });
    match layout {
        Layout::Piped => {}
        Layout::Terminal => header.push("LAG"),
        Layout::Wide => header.extend(["LAG", "LAPSED", "PAUSED"]),
    }
    let table = table(&header, rows, layout, 1);
    let remarks: Vec<String> =
        stats.iter().filter(|_| layout != Layout::Piped).flat_map(remarks).collect();
    if remarks.is_empty() { table } else { format!("{table}\n\n{}", remarks.join("\n")) }
}

/// Remarks that are too rare to have a column of their own.
fn remarks(stats: &KindStats) -> impl Iterator<Item = String> {
    let paused = stats.paused.then(|| "paused".to_owned());
    let lapsed =
        (stats.lapsed > 0).then(|| format!("{} running with a lapsed lease", stats.lapsed));
    let schedules =
        stats.schedules.iter().map(|it| match it.has_worker.then(|| relative(it.next_tick_at)) {
            Some(next) => format!("scheduled {}, next {next}", it.schedule),
            None => format!("scheduled {}, on no worker", it.schedule),
        });
    paused
        .into_iter()
        .chain(lapsed)
        .chain(stalls(stats, Duration::from_secs(1), Audience::Terminal))
        .chain(schedules)
        .map(|remark| printable(&format!("{}: {remark}", stats.kind)))
}

pub fn keys(keys: &[KeyStats], is_one_key: bool, layout: Layout) -> String {
    if keys.is_empty() {
        let text = if is_one_key {
            "This key is neither held nor failing."
        } else {
            "No key is held or failing."
        };
        return text.to_owned();
    }
    let rows = keys.iter().map(|it| {
        let holds: Vec<String> = it.held_by.iter().map(describe_hold).collect();
        let counts = [it.dead, it.failing, it.held].map(|count| count.to_string());
        let hold = [it.held_since.map(relative).unwrap_or_default(), holds.join("; ")];
        [it.key.clone(), it.kind.clone()].into_iter().chain(counts).chain(hold).collect()
    });
    table(&["KEY", "KIND", "DEAD", "FAILING", "HELD", "SINCE", "HELD BY"], rows, layout, 4)
}

pub fn errors(groups: &[ErrorGroup], layout: Layout) -> String {
    if groups.is_empty() {
        return "No failing jobs match.".to_owned();
    }
    let header = ["GROUP", "JOBS", "KIND", "FIRST", "LAST", "EXAMPLE", "ROOT CAUSE"];
    let rows = groups.iter().map(|it| {
        let waiting = if it.postponed == it.count { "postponed: " } else { "" };
        vec![
            if it.group.is_empty() { "-".to_owned() } else { it.group.clone() },
            it.count.to_string(),
            it.kind.clone(),
            relative(it.first_seen),
            relative(it.last_seen),
            it.example_id.to_string(),
            format!("{waiting}{}", it.root_cause),
        ]
    });
    table(&header, rows, layout, 4)
}

pub fn list(jobs: &[JobRecord], layout: Layout) -> String {
    if jobs.is_empty() {
        return "No jobs match.".to_owned();
    }
    let mut header = vec!["ID", "KIND", "STATE", "TRIES", "WHEN", "ARGUMENTS"];
    header.extend(match layout {
        Layout::Piped => &["LAST ERROR"][..],
        Layout::Terminal => &["ROOT CAUSE"],
        Layout::Wide => &["LAST ERROR", "ROOT CAUSE"],
    });
    let shorten = |text: &str| match layout {
        Layout::Piped => shorten(text, 48),
        Layout::Terminal => shorten(text, 500),
        Layout::Wide => text.to_owned(),
    };
    let rows = jobs.iter().map(|job| {
        let (event, time) = when(job);
        let failure = job.failures.last().filter(|_| job.state != State::Succeeded);
        let mut row = vec![
            job.id.to_string(),
            shorten(&job.kind),
            job.state.to_string(),
            job.tries.to_string(),
            format!("{event} {}", relative(time)),
            shorten(job.args.as_str()),
        ];
        if layout != Layout::Terminal {
            row.push(failure.map(|failure| shorten(&failure.error)).unwrap_or_default());
        }
        row.push(shorten(&problem(job).unwrap_or_default()));
        row
    });
    table(&header, rows, layout, 1)
}

fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
