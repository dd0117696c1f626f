//! The way to the terminal. Stored text cannot move the cursor, change colours or reorder a line.

use std::fmt::Write as _;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The columns that scripts rely on.
    Piped,
    /// Fitted to its width.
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

    /// A remark that is no part of the result.
    pub fn note(&mut self, note: &str) -> Result<()> {
        self.flush()?;
        Ok(writeln!(io::stderr(), "{note}")?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush()?)
    }
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    // JSON itself escapes only the first 32. The others can occur only inside its strings.
    Ok(escape(&serde_json::to_string(value)?, |line, unsafe_character| {
        let _ = write!(line, "\\u{:04x}", u32::from(unsafe_character));
    }))
}

/// The text on one line, with escapes for what a terminal would obey.
pub fn printable(text: &str) -> String {
    escape(text, |line, unsafe_character| line.extend(unsafe_character.escape_default()))
}

fn escape(text: &str, write_escape: impl Fn(&mut String, char)) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        let changes_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || changes_layout {
            write_escape(&mut line, character);
        } else {
            line.push(character);
        }
    }
    line
}

/// Turns on standard error, if that is a terminal, until it is dropped.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_finish(ProgressFinish::AndClear)
        .with_message(message.into());
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
