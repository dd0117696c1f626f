//! `retryctl export`: page by page, in bounded memory.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use retry_queue::__operator::export::{Setting, settings};
use retry_queue::__operator::{jobs, paused_kinds};
use retry_queue::{Filter, Queue};

use crate::output::{Output, json_line, printable, spinner};
use crate::selection::Selection;
use crate::store::checked;

const PAGE_BYTES: usize = 8 << 20;
const MAX_PAGE: usize = 128;
/// A pipe takes a write of up to this size whole or not at all.
const ATOMIC_WRITE: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

pub async fn export(queue: &Queue, selection: &Selection, output: &mut Output) -> Result<()> {
    let filter = checked(queue, selection, output).await?;
    if filter == Filter::all() {
        return write(queue, filter, settings(queue).await?).await;
    }
    write(queue, filter, Vec::new()).await?;
    for kind in paused_kinds(queue).await? {
        let kind = printable(&kind);
        output
            .note(&format!("`{kind}` is paused, which only an export with no filter carries."))?;
    }
    Ok(())
}

async fn write(queue: &Queue, filter: Filter, settings: Vec<Setting>) -> Result<()> {
    // No spinner if the export goes to the terminal, where it would be drawn between the lines.
    let (progress, mut count) = ((!io::stdout().is_terminal()).then(|| spinner("Exporting")), 0);
    let mut output = UnfinishedLines { file: unbuffered_stdout()?, pending: Vec::new() };
    let mut page = queue.list(filter.clone().limit(8)).await?;
    while let Some(last) = page.last().map(|job| job.id) {
        let mut longest = 1;
        count += page.len() as u64;
        if let Some(progress) = &progress {
            progress.set_message(format!("{} exported", jobs(count)));
        }
        for job in page {
            let line = json_line(&job)?;
            longest = longest.max(line.len());
            output.add(&line)?;
        }
        let size = (PAGE_BYTES / longest).clamp(1, MAX_PAGE);
        page = queue.list(filter.clone().after(last).limit(size.try_into()?)).await?;
    }
    for setting in settings {
        output.add(&json_line(&setting)?)?;
    }
    Ok(output.finish()?)
}

/// A writer whose output ends in the middle of a line until `finish` is called. So the reader of an
/// export that failed or was killed finds a broken record, and does not mistake the export for a
/// complete one.
struct UnfinishedLines {
    file: File,
    pending: Vec<u8>,
}

impl UnfinishedLines {
    fn add(&mut self, line: &str) -> io::Result<()> {
        self.pending.extend(line.bytes().chain([b'\n']));
        let mut written = 0;
        while self.pending.len() - written > ATOMIC_WRITE {
            let mut end = written + ATOMIC_WRITE;
            while self.pending[end - 1..=end].contains(&b'\n') {
                end -= 1;
            }
            self.file.write_all(&self.pending[written..end])?;
            written = end;
        }
        self.pending.drain(..written);
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.file.write_all(&self.pending)
    }
}

/// `Stdout` would cut each write at its last newline.
fn unbuffered_stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}
