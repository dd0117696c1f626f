//! What an attribute adds to `cargo check` and to the binary, in generated crates.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

const ATTRIBUTES: [(&str, &str); 3] = [
    ("no attribute", ""),
    ("retry-core", r#"#[retry_core::retry(tries = 3, backoff = "exp(1s)", on = [Error::Busy])]"#),
    ("backon-macros", "#[backon_macros::backon(backoff = backoff, when = is_busy)]"),
];

const PRELUDE: &str = r#"
#![allow(dead_code)]
use std::{hint::black_box, pin::Pin};
#[derive(Debug)]
pub enum Error { Busy, Fatal }
impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { f.write_str("error") }
}
impl std::error::Error for Error {}
#[inline(never)]
fn work(key: &str, n: u64) -> Result<u64, Error> { black_box(key); black_box(Ok(n)) }
fn is_busy(error: &Error) -> bool { matches!(error, Error::Busy) }
fn backoff() -> backon::ExponentialBuilder { backon::ExponentialBuilder::new().with_max_times(2) }
fn keep<F: Future + 'static>(future: F) { _ = black_box::<Pin<Box<dyn Future<Output = F::Output>>>>(Box::pin(future)); }
"#;

pub fn report() -> Result<()> {
    let project = Project::create()?;
    println!(
        "\n| Half sync, half async | `cargo check`, 500 | `cargo check`, 5,000 | Machine code per function |\n|---|---|---|---|"
    );
    for (name, attribute) in ATTRIBUTES {
        let (few, many) =
            (project.check_time(attribute, 500, 5)?, project.check_time(attribute, 5000, 2)?);
        // The difference leaves out the library's own code, which is there once.
        let code = (project.code_size(attribute, 500)? - project.code_size(attribute, 100)?) / 400;
        println!("| {name} | {few:.2?} | {many:.1?} | {code} bytes |");
    }
    Ok(())
}

struct Project(PathBuf);

impl Project {
    fn create() -> Result<Self> {
        let benchmark = Path::new(env!("CARGO_MANIFEST_DIR"));
        let root = benchmark.join("target/generated");
        fs::create_dir_all(root.join("src"))?;
        let manifest = "[package]\nname = 'generated'\nedition = '2024'\n[workspace]\n[dependencies]\n\
            retry-core = { path = '../../../../retry-core' }\nbackon = '1'\nbackon-macros = '1'\n";
        fs::write(root.join("Cargo.toml"), manifest)?;
        Ok(Self(root))
    }

    /// With `is_linked`, `main` uses every function, so that none is dropped from the binary.
    fn write(&self, attribute: &str, functions: u32, is_linked: bool) -> Result<()> {
        let (mut source, mut uses) = (PRELUDE.to_owned(), String::new());
        for n in 0..functions / 2 {
            for (keyword, name) in [("", "blocking"), ("async", "awaited")] {
                writeln!(
                    source,
                    "{attribute} {keyword} fn {name}_{n}(key: &str) -> Result<u64, Error> {{ work(key, {n}) }}"
                )?;
            }
            if is_linked {
                writeln!(
                    uses,
                    "black_box(blocking_{n} as fn(&str) -> _); keep(awaited_{n}(black_box(\"\")));"
                )?;
            }
        }
        Ok(fs::write(self.0.join("src/main.rs"), format!("{source} fn main() {{ {uses} }}"))?)
    }

    fn cargo(&self, arguments: &[&str]) -> Result<()> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .current_dir(&self.0)
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TARGET_DIR", "target");
        crate::run(&mut cargo).map(drop)
    }

    /// The fastest of `runs`, with the dependencies already built.
    fn check_time(&self, attribute: &str, functions: u32, runs: u32) -> Result<Duration> {
        let mut fastest = Duration::MAX;
        for _ in 0..runs {
            self.write(attribute, functions, false)?;
            let start = Instant::now();
            self.cargo(&["check"])?;
            fastest = fastest.min(start.elapsed());
        }
        Ok(fastest)
    }

    fn code_size(&self, attribute: &str, functions: u32) -> Result<u64> {
        self.write(attribute, functions, true)?;
        self.cargo(&["build", "--release"])?;
        let sections = crate::run(
            Command::new("size").arg("-A").arg(self.0.join("target/release/generated")),
        )?;
        let sections = String::from_utf8(sections.stdout)?;
        let size =
            sections.split_once("\n.text ").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(size.context("no .text section")?.parse()?)
    }
}
