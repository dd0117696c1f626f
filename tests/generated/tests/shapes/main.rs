//! Whatever compiles without the attribute must, with it, behave as calling the function again
//! does, or be refused with one error that gives the way out.
//!
//! `ALL_SHAPES=1` tries the whole product of `cases.rs`.

mod cases;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use cases::{Case, cases};
use serde_json::Value;

const PRELUDE: &str = include_str!("prelude.rs");
const WAYS_OUT: &[&str] = &["keep = [", "a_retry_needs_this_again__"];

type Cases = BTreeMap<usize, Case>;

struct Project(PathBuf);

impl Project {
    /// `features` are those of retry-core.
    fn create(name: &str, features: &[&str]) -> Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(root.join("src")).unwrap();
        let manifest = format!(
            "[package]\nname = 'shapes'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = false\n\
             incremental = false\n[dependencies]\nretry-core = {{ path = '{}', features = {features:?} }}\n\
             async-trait = '0.1'\nfutures = '0.3'\ntracing = '0.1'\n",
            repository.join("retry-core").display()
        );
        fs::write(root.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository.join("Cargo.lock"), root.join("Cargo.lock")).unwrap();
        Self(root)
    }

    fn cargo(&self, arguments: &[&str]) -> Output {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .arg("--offline")
            .current_dir(&self.0)
            .env("CARGO_TARGET_DIR", "target");
        cargo.output().unwrap()
    }

    /// The errors and warnings of each case that has any.
    fn build(&self, cases: &Cases, is_retried: bool) -> BTreeMap<usize, Vec<String>> {
        let lines: Vec<_> = cases.iter().map(|(&n, case)| case.source(n, is_retried)).collect();
        let runs: Vec<_> = cases.keys().map(|n| format!("run_{n}();")).collect();
        let source = format!("{PRELUDE}{}\nfn main() {{ {} }}", lines.join("\n"), runs.concat());
        fs::write(self.0.join("src/main.rs"), source).unwrap();

        let output = self.cargo(&["build", "--message-format=json"]);
        let numbers: Vec<usize> = cases.keys().copied().collect();
        let mut found: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for line in String::from_utf8(output.stdout).unwrap().lines() {
            let message = &serde_json::from_str::<Value>(line).unwrap()["message"];
            let Some(line) =
                message["spans"].as_array().and_then(|s| s.iter().find_map(line_of_case))
            else {
                assert!(message["spans"].get(0).is_none(), "{}", message["rendered"]);
                continue;
            };
            let notes =
                message["rendered"].as_str().unwrap().lines().filter(|line| !line.contains('|'));
            found.entry(numbers[line]).or_default().push(notes.collect::<Vec<_>>().join("\n"));
        }
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || !found.is_empty(), "{log}");
        found
    }

    /// Removes the cases that rustc objects to, and returns its words. It may take several rounds,
    /// as some errors hide others, and all of them hide lints.
    fn build_the_rest(
        &self,
        cases: &mut Cases,
        is_retried: bool,
    ) -> Vec<(usize, Case, Vec<String>)> {
        let mut removed = Vec::new();
        loop {
            let found = self.build(cases, is_retried);
            if found.is_empty() {
                return removed;
            }
            removed
                .extend(found.into_iter().map(|(n, words)| (n, cases.remove(&n).unwrap(), words)));
        }
    }

    fn run(&self) -> BTreeMap<usize, String> {
        let output = self.cargo(&["run"]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let lines = text.lines().map(|line| line.split_once(' ').unwrap());
        lines.map(|(n, seen)| (n.parse().unwrap(), seen.to_owned())).collect()
    }
}

/// Counted from the first case.
fn line_of_case(span: &Value) -> Option<usize> {
    let line = usize::try_from(span["line_start"].as_u64()?).ok()?;
    let here = line
        .checked_sub(PRELUDE.lines().count() + 1)
        .filter(|_| span["file_name"] == "src/main.rs");
    here.or_else(|| line_of_case(&span["expansion"]["span"]))
}

#[test]
fn each_shape_acts_as_a_new_call_would_or_is_refused_with_the_way_out() {
    check_shapes(&Project::create("shapes", &[]));
}

#[test]
fn and_so_it_is_with_test_util() {
    check_shapes(&Project::create("shapes-with-test-util", &["test-util"]));
}

fn check_shapes(project: &Project) {
    let all: Vec<_> =
        cases(std::env::var_os("ALL_SHAPES").is_some()).into_iter().enumerate().collect();
    let (mut faults, mut accepted, mut refused) = (Vec::new(), 0, 0);
    for batch in all.chunks(1000) {
        let mut cases: Cases = batch.iter().copied().collect();
        project.build_the_rest(&mut cases, false);
        let expected = project.run();

        for (n, case, errors) in project.build_the_rest(&mut cases, true) {
            let has_way_out =
                matches!(&errors[..], [only] if WAYS_OUT.iter().any(|way| only.contains(way)));
            if !(case.may_refuse() && has_way_out) {
                faults.push(format!("{}\n{}", case.source(n, true), errors.join("\n")));
            }
            refused += 1;
        }
        for (n, seen) in project.run() {
            if seen != expected[&n] {
                faults.push(format!(
                    "{}\nsaw {seen}\nnot {}",
                    cases[&n].source(n, true),
                    expected[&n]
                ));
            }
            accepted += 1;
        }
    }
    println!("{accepted} accepted and {refused} refused, of {}", all.len());
    assert!(faults.is_empty(), "{} faults:\n\n{}", faults.len(), faults.join("\n\n"));
    assert!(accepted * 10 > all.len() * 7, "too many cases do not compile without the attribute");
}
