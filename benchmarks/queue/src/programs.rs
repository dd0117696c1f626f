//! `bin/case.rs`, built on today's queue and on the released commit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

const COMMIT: &str = "b2750bb";

pub struct Program(PathBuf);

impl Program {
    /// Today's and the released one, with the same versions of their dependencies.
    pub fn build_both() -> Result<[Self; 2]> {
        let this = std::env::current_exe()?;
        let script = r#"
            cargo build --quiet --release --bin case --target-dir "$1"
            source=../../target/released-source
            [ -d $source ] || { mkdir -p $source && git -C ../.. archive "$0" | tar -x -C $source; }
            cp Cargo.lock released && cargo build --quiet --release --manifest-path released/Cargo.toml --target-dir "$1""#;
        let target = this.ancestors().nth(2).unwrap_or(Path::new("target"));
        let mut build = Command::new("sh");
        build.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-ec", script, COMMIT]).arg(target);
        ensure!(build.status()?.success(), "cannot build the cases");
        Ok(["case", "released-case"].map(|name| Self(this.with_file_name(name))))
    }

    pub fn run(&self, case: &str, location: &str) -> Result<Duration> {
        let output = Command::new(&self.0).args([case, location]).output()?;
        ensure!(output.status.success(), "{output:?}");
        Ok(Duration::from_secs_f64(String::from_utf8(output.stdout)?.trim().parse()?))
    }
}
