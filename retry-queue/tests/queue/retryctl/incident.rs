//! The commands for an incident, and what an export carries of everything new.

use retry_core::Decision;
use retry_queue::{Filter, State, Worker, job};
use serde_json::json;

use crate::retryctl::commands::{filled, program, retryctl, run};
use crate::shop;
use crate::support::{HOUR, Place, assert_has, count, record};

#[job(tries = 1, handle = job, unique = name, on_dead = |id| RichJob::new(format!("after {id}")),
    decide = |error, _| if error.to_string() == "waits" { Decision::Postpone(HOUR) } else { Decision::Retry })]
async fn rich(name: String) -> anyhow::Result<()> {
    job.save(&[1, 2]).await?;
    job.log("a \u{1b}[2J line");
    match &*name {
        "dies" => Err(anyhow::Error::new(std::io::Error::from(std::io::ErrorKind::TimedOut))
            .context("fetching")),
        "waits" => anyhow::bail!("waits"),
        _ => Ok(()),
    }
}

async fn with_everything(place: &Place) {
    let queue = place.open().await.acting_as("shop");
    queue.push_all(["dies", "waits"].map(|name| RichJob::new(name.into()))).await.unwrap();
    Worker::new(&queue).register::<RichJob>().drain().await.unwrap();
}

#[tokio::test]
async fn the_incident_in_the_docs_can_be_followed() {
    let place = Place::sqlite();
    shop::have_a_bad_night(place.location.as_ref()).await.unwrap();
    let page = include_str!("../../../../docs/queue/retryctl.md");
    let incident = page.split("\n## ").nth(1).unwrap();
    // Times and examples differ from run to run.
    let stable = |line: &str| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
    let mut commands = 0;
    for step in incident.split("$ retryctl ").skip(1) {
        let mut lines = step.lines().take_while(|line| *line != "```");
        let output = retryctl(&place, lines.next().unwrap()).text();
        assert_eq!(
            output.lines().map(stable).collect::<Vec<_>>(),
            lines.map(stable).collect::<Vec<_>>()
        );
        commands += 1;
    }
    assert!(commands >= 5);

    place
        .clock
        .advance(std::time::SystemTime::now().duration_since(place.clock.now()).unwrap() + HOUR);
    let queue = place.open_frozen().await;
    shop::worker(&queue, shop::Services { gateway_is_up: true, mail_is_up: true })
        .drain()
        .await
        .unwrap();
    assert_eq!(queue.errors(Filter::all().error("refused")).await.unwrap(), []);
}

#[test]
fn completions_need_no_store() {
    for shell in ["bash", "Zsh", "fish"] {
        assert_has(run(program().args(["completions", shell])).text(), "max-lag");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn at_a_terminal_tables_fit_and_show_the_root_cause() {
    let place = Place::sqlite();
    with_everything(&place).await;
    place.open().await.push(RichJob::new("x".repeat(300))).await.unwrap();
    retryctl(&place, "pause rich").text();
    for (command, part) in
        [("list", "timed out"), ("errors", "timed out"), ("stats", "rich: paused")]
    {
        let line = format!(
            "stty cols 80 rows 24; {} {command} 2>/dev/null",
            env!("CARGO_BIN_EXE_retryctl")
        );
        let mut script = std::process::Command::new("script");
        let text = run(script
            .args(["-qec", &line, "/dev/null"])
            .env("RETRYCTL_DB", &place.location)
            .stdin(std::process::Stdio::null()))
        .text();
        assert_has(&text, part);
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
    assert!(!retryctl(&place, "list").text().contains("timed out"));
    assert_has(retryctl(&place, "list --wide").text(), &"x".repeat(300));
    assert_has(retryctl(&place, "stats --wide").text(), "PAUSED");
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn everything_new_survives_a_move_to_the_other_database_and_back() {
    let (first, Some(second), third) = (Place::sqlite(), Place::postgres(), Place::sqlite()) else {
        return;
    };
    with_everything(&first).await;
    let exported = retryctl(&first, "export").text();
    for field in [
        "unique",
        "checkpoint",
        "postponement",
        "death_reason",
        "log",
        "actions",
        "on_death_of",
        "error_type",
        "classes",
    ] {
        assert_has(&exported, &format!("\"{field}\":"));
    }
    for place in [second, third] {
        std::fs::write(place.file("jobs"), &exported).unwrap();
        retryctl(&place, "import --create jobs").text();
        assert_eq!(retryctl(&place, "export").text(), exported);
        assert_eq!(
            retryctl(&place, "errors --json").json(),
            retryctl(&first, "errors --json").json()
        );
        assert_eq!(place.open().await.push(RichJob::new("waits".into())).await.unwrap(), 2.into());
        retryctl(&place, "import --new-ids jobs")
            .fails(1, "line 2: job 2 has the same unique value as the store's job 2");
    }
}

on_each_store! {
    async fn show_tells_a_jobs_whole_story(place) {
        with_everything(&place).await;
        let dead = retryctl(&place, "show 1").text();
        for part in ["Died of    no tries left", "Checkpoint [1,2]", "pushed by shop", "type: anyhow::Error", "classes: timeout", "log: a \\u{1b}[2J line"] {
            assert_has(&dead, part);
        }
        assert_has(retryctl(&place, "show 2").text(), "Postponement 1 was at");
        assert_has(retryctl(&place, "show 3").text(), "the death of job 1");
        assert_has(retryctl(&place, "errors").text(), "postponed: waits");
        retryctl(&place, "relaunch 1").text();
        assert_eq!(record(&place.open().await, 1.into()).await.actions[1].by, whoami::username().unwrap());
    }

    async fn a_dry_run_says_what_would_change_and_changes_nothing(place) {
        let (place, empty) = (filled(place).await, Place::sqlite());
        let before = retryctl(&place, "export").text();
        std::fs::write(place.file("jobs"), &before).unwrap();
        let dead = count(&place.open().await, State::Dead).await;
        assert_eq!(retryctl(&place, "relaunch --dry-run --json").json()["relaunched"], dead);
        for command in ["cancel", "purge", "import --new-ids jobs", "pause charge"] {
            assert_has(retryctl(&place, &format!("{command} --dry-run")).text(), " would be ");
        }
        retryctl(&place, "import --dry-run jobs").fails(1, "is already in use");
        assert_has(retryctl(&empty, &format!("import --create --dry-run {}", place.file("jobs"))).text(), "would be imported");
        assert!(!std::fs::exists(&empty.location).unwrap());
        assert_eq!(retryctl(&place, "export").text(), before);
        assert_eq!(retryctl(&place, "resume charge --json").json(), json!({ "kind": "charge", "paused": false, "changed": false }));
    }

    async fn bad_input_names_its_cause_and_changes_nothing(place) {
        let place = filled(place).await;
        let before = retryctl(&place, "export").text();
        for (command, cause) in [
            ("relaunch 1 --set order={", "not JSON: EOF while parsing an object"),
            ("relaunch 1 --set order", "`=`"),
            ("relaunch --state dead --set order=1", "one job"),
            ("relaunch --limit 5", "give an id or a filter"),
            ("purge --min-tries 0", "give an id or a filter"),
            ("purge --error=", "it is empty"),
            ("relaunch --cause refused", "8 hexadecimal digits"),
            ("relaunch --yes --spread 10", "unit"),
        ] {
            retryctl(&place, command).fails(2, cause);
        }
        let mistyped = retryctl(&place, "purge --kind chrage");
        assert_has(&mistyped.stderr, "Did you mean `charge`?");
        assert_has(mistyped.text(), "0 jobs purged");
        assert_eq!(retryctl(&place, "export").text(), before);
    }

    async fn lag_past_the_limit_is_status_4_unless_the_kind_is_paused(place) {
        place.open_frozen().await.push(RichJob::new("late".into())).await.unwrap();
        let lagging = retryctl(&place, "stats --max-lag 5m --json");
        assert_eq!(lagging.status, 4);
        assert_has(lagging.stderr, "`rich` lags by");
        assert_has(lagging.stdout, "lag_seconds");
        retryctl(&place, "pause rich").text();
        retryctl(&place, "stats --max-lag 5m").text();
        assert_has(retryctl(&place, "export --kind rich").stderr, "`rich` is paused");
    }
}
