//! The `retryctl` program, on each store.

use std::fs;
use std::process::{Command, Stdio};

use retry_queue::State;
use serde_json::{Value, json};

use crate::operator::monitor::{ChargeJob, ReportJob, fill};
use crate::support::{Log, Place, assert_has, count};

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, status: i32, message: &str) {
        assert_has(&self.stderr, message);
        assert_eq!((self.status, self.stdout.as_str()), (status, ""));
    }
}

pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retryctl"));
    command.env_remove("RETRYCTL_DB").env_remove("PGPASSWORD");
    command.env_remove("RETRYCTL_TOKEN").env_remove("RETRYCTL_READ_TOKEN");
    command
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// Runs in the place's directory. `arguments` are split at spaces.
pub fn retryctl(place: &Place, arguments: &str) -> Run {
    let mut command = program();
    command.current_dir(place.directory.path());
    run(command.args(["--db", &place.location]).args(arguments.split(' ')))
}

pub async fn filled(place: Place) -> Place {
    fill(&place.open().await, &Log::default()).await;
    place
}

fn words(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn ids(list: &Value) -> Vec<i64> {
    list.as_array().unwrap().iter().map(|job| job["id"].as_i64().unwrap()).collect()
}

#[test]
fn explain_prints_the_waits_without_a_store() {
    let explain = |text| run(program().args(["explain", text, "-n", "4"]));
    let lines: Vec<_> = explain("steps(20 min, 2h x2, 7d)").text().lines().map(words).collect();
    assert_eq!(
        lines[2..],
        ["AFTER TRY WAIT TOTAL", "1 20m 20m", "2 2h 2h20m", "3 2h 4h20m", "4 7d 7d4h20m"]
    );
    assert_has(explain("exp(1s, jitter = full)").text(), "one draw");
    explain("expo(1s)").fails(2, "exp");
    let waits = &run(program().args(["explain", "--json", "exp(500ms)"])).json()["waits"];
    assert_eq!(waits[2], json!({ "after_try": 3, "seconds": 2.0, "total_seconds": 3.5 }));
}

#[tokio::test]
async fn a_mistyped_path_is_an_error_and_creates_nothing() {
    let place = Place::sqlite();
    fs::write(place.file("none.jsonl"), "").unwrap();
    for command in ["stats", "list", "show 1", "purge --yes", "export", "import none.jsonl"] {
        retryctl(&place, command).fails(1, "there is no such file");
    }
    assert_eq!(fs::read_dir(place.directory.path()).unwrap().count(), 1);

    place.sql("CREATE TABLE theirs (x)").await;
    let before = fs::read(&place.location).unwrap();
    retryctl(&place, "stats").fails(1, "the database holds no queue");
    assert_eq!(fs::read(&place.location).unwrap(), before);
}

#[tokio::test]
async fn the_store_comes_from_the_option_or_the_environment_and_its_password_is_never_shown() {
    let place = filled(Place::sqlite()).await;
    run(program().arg("stats")).fails(2, "--db");
    assert_has(run(program().arg("stats").env("RETRYCTL_DB", &place.location)).text(), "charge");

    let url = "postgres://ada:hunter2@127.0.0.1/jobs";
    let help = run(program().arg("--help").env("RETRYCTL_DB", url)).text();
    assert_has(&help, "Exit status");
    let misplaced = run(program().args(["stats", url]));
    misplaced.fails(2, "--db");
    assert!(!help.contains("hunter2") && !misplaced.stderr.contains("hunter2"));
    for arguments in [["import", url], ["stats", "host=db Password=hunter2"]] {
        let misplaced = run(program().args(["--db", &place.location]).args(arguments));
        misplaced.fails(2, "--db");
        assert!(!misplaced.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_reader_that_leaves_early_is_no_error() {
    let place = Place::sqlite();
    let jobs = (0..2000).map(|_| ReportJob::new("x".into()));
    place.open().await.push_all(jobs).await.unwrap();
    let mut command = program();
    command.args(["--db", &place.location, "export"]).stdout(Stdio::piped());
    let mut export = command.spawn().unwrap();
    drop(export.stdout.take());
    assert!(export.wait().unwrap().success());
}

on_each_store! {
    async fn tables_show_counts_jobs_and_relative_times(place) {
        let place = filled(place).await;
        let stats: Vec<_> = retryctl(&place, "stats").text().lines().map(words).collect();
        assert_eq!(stats[..2], ["KIND QUEUED RUNNING RETRYING SUCCEEDED DEAD CANCELLED NEXT DUE", "charge 0 0 0 1 2 0"]);
        assert!(stats[2].starts_with("report 1 0 1 0 0 0 in "), "{}", stats[2]);

        let list: Vec<_> = retryctl(&place, "list").text().lines().map(words).collect();
        assert!(list[1].starts_with("5 report queued 0 due in "), "{}", list[1]);
        assert!(list[3].starts_with("3 charge dead 2 ended "), "{}", list[3]);
        assert!(list[3].ends_with(r#" ago {"order":3,"customer":"bob"} cannot charge order 3"#));

        let shown = retryctl(&place, "show 3").text();
        for part in ["order:3, bob", "Try 2 failed at 20", "caused by: card declined", "backtrace:"] {
            assert_has(&shown, part);
        }
    }

    async fn json_lists_follow_the_filters(place) {
        let place = filled(place).await;
        let list = |filter: &str| ids(&retryctl(&place, &format!("list --json {filter}")).json());
        assert_eq!(list("--state DEAD,retrying"), [4, 3, 1]);
        assert_eq!(list("--kind charge --tag ada"), [2, 1]);
        assert_eq!(list("--limit 2 --before 4"), [3, 2]);
        assert_eq!(list("--older-than 1week"), [0; 0]);
        assert_has(retryctl(&place, "list --limit 2").stderr, "--before 4");
        assert_eq!(retryctl(&place, "show 2 --json").json()["result"], 200);
        assert_eq!(retryctl(&place, "stats --json").json()[0]["dead"], 2);
        retryctl(&place, "list --state failed").fails(2, "dead");
        retryctl(&place, "list --older-than 7").fails(2, "unit");
    }

    async fn jobs_are_relaunched_by_id_or_in_bulk(place) {
        let place = filled(place).await;
        retryctl(&place, "relaunch").fails(2, "--yes");
        retryctl(&place, "relaunch 1 99").fails(3, "there is no job 99");
        assert_eq!(retryctl(&place, "relaunch 1").text(), "1 job relaunched.\n");
        let again = retryctl(&place, "relaunch 1 2");
        assert_has(&again.stderr, "Job 1 (queued) was left");
        assert_has(&again.stderr, "add --state succeeded");
        assert_eq!(again.text(), "0 jobs relaunched.\n");
        assert_eq!(retryctl(&place, "relaunch --kind charge --json").json(), json!({ "relaunched": 1 }));
        assert_eq!(count(&place.open().await, State::Queued).await, 3);
    }

    async fn a_dry_run_gives_a_count_that_holds_the_change_to_its_jobs(place) {
        let place = filled(place).await;
        let dry_run = retryctl(&place, "purge --state dead --dry-run");
        let token = dry_run.stderr.trim_end_matches(['.', '\n']).rsplit(' ').next().unwrap();
        assert_eq!(retryctl(&place, "purge --state dead --dry-run --json").json()["counted"], token);
        place.add_dead_jobs(3).await;
        retryctl(&place, "purge --state dead --counted 0").fails(1, "no job was purged: this store has no such count");
        let purged = retryctl(&place, &format!("purge --state dead --counted {token}")).text();
        assert_eq!(purged, "2 jobs purged. 3 jobs left: matching now, but not counted.\n");

        place.sql("UPDATE retry_counts SET counted_at = 1").await;
        retryctl(&place, &format!("purge --counted {token}")).fails(1, "no such count");
        retryctl(&place, "purge --dry-run").text();
        assert_eq!(place.texts("SELECT token FROM retry_counts").await.len(), 1);
    }

    async fn a_job_is_left_if_its_version_is_not_the_one_given(place) {
        let place = filled(place).await;
        let command = format!("cancel 4 --version {}", retryctl(&place, "show 4 --json").json()["version"]);
        assert_eq!(retryctl(&place, &command).text(), "1 job cancelled.\n");
        retryctl(&place, "relaunch 4").text();
        assert_has(retryctl(&place, &command).stderr, "Job 4 (queued) was left: it has changed");
        retryctl(&place, "cancel 4 5 --version 1").fails(2, "one job");
    }

    async fn cancel_and_purge_need_a_filter_or_a_yes(place) {
        let place = filled(place).await;
        retryctl(&place, "purge").fails(2, "add --yes to delete every finished job");
        retryctl(&place, "cancel").fails(2, "--yes");
        retryctl(&place, "purge --state queued").fails(2, "cancel it first");
        assert_eq!(retryctl(&place, "purge --state dead").text(), "2 jobs purged.\n");
        assert_eq!(retryctl(&place, "cancel 4 --json").json(), json!({ "cancelled": 1 }));
        assert_eq!(retryctl(&place, "purge --yes --json").json(), json!({ "purged": 2 }));
        assert_eq!(ids(&retryctl(&place, "list --json").json()), [5]);
    }

    async fn control_characters_never_reach_the_terminal(place) {
        let hostile = "a\x1b[2J\x07\r\n\u{9b}31m\u{202e}\x7f";
        place.open().await.push(ChargeJob::new(1, hostile.into())).await.unwrap();
        let mut job = retryctl(&place, "show 1 --json").json();
        assert_eq!(job["args"]["customer"], hostile);
        for field in ["kind", "key", "worker"] {
            job[field] = hostile.into();
        }
        job["id"] = 2.into();
        job["failures"] = json!([{
            "attempt": 1, "at": job["created_at"], "worker": hostile, "error": hostile,
            "causes": [hostile], "backtrace": hostile,
        }]);
        fs::write(place.file("hostile"), job.to_string()).unwrap();
        retryctl(&place, "import hostile").text();
        fs::write(place.file("field"), json!({ hostile: 1 }).to_string()).unwrap();

        for command in ["stats", "list", "show 2", "list --json", "export", "import field"] {
            let Run { stdout, stderr, .. } = retryctl(&place, command);
            let all = stdout + &stderr;
            assert_has(&all, "[2J");
            assert!(all.chars().all(|c| c == '\n' || c == '…' || (' '..='~').contains(&c)), "{command}: {all:?}");
        }
    }
}
