//! `retryctl import`: reads every record before it stores any.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use retry_queue::__operator::export::{self, Setting};
use retry_queue::__operator::jobs;
use retry_queue::{ErrorKind, ImportIds, JobId, JobRecord, Queue};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::arguments::ImportArguments;
use crate::output::{Output, printable, spinner};
use crate::store::{self, Store};

const MAX_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "it is over the limit of 1 GiB; split it, or export in parts";

/// A record and the line on which it starts.
type Numbered = (usize, JobRecord);

pub async fn import(store: &Store, arguments: &ImportArguments, output: &mut Output) -> Result<()> {
    // Read first, so that a bad file leaves no new store behind.
    let (records, settings) = read(&arguments.file)?;
    let paused = settings
        .iter()
        .filter_map(|it| if let Setting::Paused(kind) = it { Some(printable(kind)) } else { None });
    let paused: Vec<String> = paused.collect();
    let count = records.len();
    let ids = save(&open_store(store, arguments).await?, records, settings, arguments).await?;
    for kind in paused {
        output.note(&format!(
            "`{kind}` {} paused, as in the export.",
            if arguments.dry_run { "would be" } else { "is" }
        ))?;
    }
    let (summary, count_text) = (json!({ "imported": count, "ids": ids }), jobs(count as u64));
    if arguments.dry_run {
        return output.print(&json!({ "imported": count, "dry_run": true }), || {
            format!("{count_text} would be imported.")
        });
    }
    output.print(&summary, || match &ids[..] {
        [only] => format!("{count_text} imported, with id {only}."),
        [first, .., last] if arguments.new_ids => {
            format!("{count_text} imported, with ids {first} to {last}.")
        }
        _ => format!("{count_text} imported."),
    })
}

async fn open_store(
    store: &Store,
    ImportArguments { create, dry_run, .. }: &ImportArguments,
) -> Result<Queue> {
    match if *dry_run { store.read().await } else { store.write(*create).await } {
        Err(error) if error.kind() == ErrorKind::NotAQueue && !create => {
            bail!("{error} (to start a new store, add --create)")
        }
        // An empty store stands in for the one that would be created.
        Err(error) if error.kind() == ErrorKind::NotAQueue && *dry_run => {
            Ok(store::options().temporary().await?)
        }
        opened => Ok(opened?),
    }
}

fn read(path: &Path) -> Result<(Vec<Numbered>, Vec<Setting>)> {
    let is_stdin = path == Path::new("-");
    if is_stdin && io::stdin().is_terminal() {
        return crate::usage("name the file to import, or pipe it in");
    }
    let name = if is_stdin { "standard input".into() } else { path.to_string_lossy() };
    if crate::may_hold_a_password(&name) {
        return crate::usage("`import` reads a file; name the store with --db");
    }
    let read = || {
        let text = if is_stdin { decode(io::stdin())? } else { decode(open(path)?)? };
        // A pipe hides the exit status of an `export` that failed.
        ensure!(!is_stdin || !text.trim_ascii().is_empty(), "it is empty");
        let style = ProgressStyle::with_template("Reading {wide_bar} {percent}%")?;
        let bar = ProgressBar::new(text.len() as u64).with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        parse(&text, |offset| bar.set_position(offset as u64))
    };
    read().with_context(|| format!("nothing was imported from {name}"))
}

fn open(path: &Path) -> Result<File> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, TOO_LARGE);
    Ok(file)
}

/// Decodes the input as its byte order mark says. Without one the bytes pass unchanged, so that bad
/// UTF-8 is an error later.
fn decode(input: impl Read) -> Result<Vec<u8>> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut text = Vec::new();
    decoder.take(MAX_BYTES + 1).read_to_end(&mut text)?;
    ensure!(text.len() as u64 <= MAX_BYTES, TOO_LARGE);
    Ok(text)
}

/// A record may span lines, as after `jq .`.
fn parse(text: &[u8], progress: impl Fn(usize)) -> Result<(Vec<Numbered>, Vec<Setting>)> {
    let (mut records, mut settings) = (Vec::new(), Vec::new());
    let (mut line, mut counted, mut end) = (1, 0, 0);
    loop {
        let start = text.len() - text[end..].trim_ascii_start().len();
        line += text[counted..start].split(|byte| *byte == b'\n').count() - 1;
        counted = start;
        if text.get(start) == Some(&b'[') {
            bail!(
                "line {line}: expected one job to a line, not an array; `jq -c '.[]'` converts it"
            );
        }
        if let Some((Ok(setting), length)) = first::<Setting>(&text[start..]) {
            setting.check().with_context(|| format!("line {line}"))?;
            settings.push(setting);
            end = start + length;
            continue;
        }
        let Some((record, length)) = first::<JobRecord>(&text[start..]) else {
            return Ok((records, settings));
        };
        let placed = |error| first_fault(&text[..start], &text[start..]).unwrap_or(error);
        let record = record.map_err(placed).with_context(|| format!("line {line}"))?;
        end = start + length;
        ensure!(record.args.as_str().starts_with('{'), "line {line}: `args` must be an object");
        records.push((line, record));
        progress(start);
    }
}

/// The first value in `text`, and its length.
fn first<T: DeserializeOwned>(text: &[u8]) -> Option<(serde_json::Result<T>, usize)> {
    let mut stream = serde_json::Deserializer::from_slice(text).into_iter();
    Some((stream.next()?, stream.byte_offset()))
}

/// The error of the record that `rest` starts with, with its line and column counted from before it.
fn first_fault(before: &[u8], rest: &[u8]) -> Option<serde_json::Error> {
    let blanks = before.iter().map(|byte| if *byte == b'\n' { b'\n' } else { b' ' });
    first::<JobRecord>(&blanks.chain(rest.iter().copied()).collect::<Vec<u8>>())?.0.err()
}

/// Returns no ids in a dry run.
async fn save(
    queue: &Queue,
    records: Vec<Numbered>,
    settings: Vec<Setting>,
    arguments: &ImportArguments,
) -> Result<Vec<JobId>> {
    let _progress = spinner(format!("Importing {}", jobs(records.len() as u64)));
    let lines: Vec<_> = records.iter().map(|(line, record)| (*line, record.id)).collect();
    // The queue checks each record as it takes it, and stops at a bad one.
    let latest_line = Cell::new(0);
    let records = records.into_iter().map(|(line, record)| {
        latest_line.set(line);
        record
    });
    let ids = if arguments.new_ids { ImportIds::New } else { ImportIds::Keep };
    let stored = export::import(queue, records, settings, ids, arguments.dry_run).await;
    if stored.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown) {
        return Ok(stored?);
    }
    let line_of = |id| lines.iter().rfind(|(_, other)| *other == id).map_or(0, |(line, _)| *line);
    let stored = stored.map_err(|error| match error.kind() {
        ErrorKind::InvalidJob => anyhow!("line {}: {error}", latest_line.get()),
        ErrorKind::IdTaken(id) => {
            anyhow!("line {}: {error}; add --new-ids to import the jobs under new ids", line_of(id))
        }
        ErrorKind::NotUnique(id) => anyhow!("line {}: {error}", line_of(id)),
        _ => error.into(),
    });
    stored.context("nothing was imported")
}
