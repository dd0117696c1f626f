//! Writes results to standard output, and notes to standard error.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
pub use retry_queue::__operator::{json_line, printable};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The columns that scripts rely on.
    Piped,
    /// Fitted to the terminal's width.
    Terminal,
    Wide,
}

pub struct Output {
    json: bool,
    layout: Layout,
    stdout: BufWriter<Stdout>,
}

impl Output {
    pub fn new(json: bool, wide: bool) -> Self {
        let layout = match (wide, io::stdout().is_terminal()) {
            (true, _) => Layout::Wide,
            (false, true) => Layout::Terminal,
            (false, false) => Layout::Piped,
        };
        Self { json, layout, stdout: BufWriter::new(io::stdout()) }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Prints `value` under `--json`, and otherwise `text`, whose newlines are kept.
    pub fn print(&mut self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            return Ok(writeln!(self.stdout, "{}", json_line(value)?)?);
        }
        for line in text().lines() {
            writeln!(self.stdout, "{}", printable(line))?;
        }
        Ok(())
    }

    /// Prints a remark that is not part of the result, to standard error.
    pub fn note(&mut self, note: &str) -> Result<()> {
        self.flush()?;
        Ok(writeln!(io::stderr(), "{note}")?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush()?)
    }
}

/// Shows a spinner on standard error, if that is a terminal, until it is dropped.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_finish(ProgressFinish::AndClear)
        .with_message(message.into());
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
