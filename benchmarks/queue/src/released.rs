//! The released commit, in a program of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

const COMMIT: &str = "b2750bb";

pub struct Released(PathBuf);

impl Released {
    /// With the same versions of its dependencies as this program has.
    pub fn build() -> Result<Self> {
        let program = std::env::current_exe()?.with_file_name("released-case");
        let script = r#"
            source=../../target/released-source
            [ -d $source ] || { mkdir -p $source && git -C ../.. archive "$0" | tar -x -C $source; }
            cp Cargo.lock released && cargo build --quiet --release --manifest-path released/Cargo.toml --target-dir "$1""#;
        let target = program.ancestors().nth(2).unwrap_or(Path::new("target"));
        let mut build = Command::new("sh");
        build.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-ec", script, COMMIT]).arg(target);
        ensure!(build.status()?.success(), "cannot build the released commit");
        Ok(Self(program))
    }

    pub fn run(&self, case: &str, location: &str) -> Result<Duration> {
        let output = Command::new(&self.0).args([case, location]).output()?;
        ensure!(output.status.success(), "{output:?}");
        Ok(Duration::from_secs_f64(String::from_utf8(output.stdout)?.trim().parse()?))
    }
}
