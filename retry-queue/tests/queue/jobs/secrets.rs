//! `#[secret]`: the value is stored and exported, and shown nowhere.

use anyhow::Context;
use retry_core::{retry, retry as renamed_retry};
use retry_queue::{Filter, ImportIds, JobRecord, Push, Queue, Worker, job};

use crate::support::{assert_has, capture_events};

/// No scrubber would know it for a secret. Its quote is escaped in `Debug` and in JSON.
const SECRET: &str = "open\"sesame";

#[job(tries = 1, handle = job, derive(Debug))]
#[renamed_retry(tries = 2, backoff = "none")]
async fn call(
    how: String,
    #[secret]
    #[serde(rename = "w")]
    word: String,
) -> anyhow::Result<String> {
    job.log(format_args!("saying {word}"));
    job.save(&[&word]).await?;
    match how.as_str() {
        "returns" => Ok(format!("said {word}")),
        "panics" => panic!("{word:?} is wrong"),
        _ => Err(anyhow::anyhow!("{}{word}", "x".repeat(2040)))
            .context(format!("{word} was refused")),
    }
}

#[retry(tries = 2, backoff = "none")]
#[job(tries = 1)]
async fn retry_first(#[secret] pin: u32) -> Result<(), String> {
    Err(format!("{pin} was refused"))
}

#[track_caller]
fn assert_masked(text: &str) {
    assert!(
        !["sesame", "open\"", "open\\", "864213"].iter().any(|part| text.contains(part)),
        "{text}"
    );
}

async fn run_all(queue: &Queue) -> Vec<JobRecord> {
    let job = |how: &str| {
        Push::new(CallJob::new(how.into(), SECRET.into())).priority(-3).meta("trace", "t-17")
    };
    queue.push_all(["returns", "panics", "fails"].map(job)).await.unwrap();
    queue.push(RetryFirstJob::new(864_213)).await.unwrap();
    Worker::new(queue).register::<CallJob>().register::<RetryFirstJob>().drain().await.unwrap();
    queue.list(Filter::all()).await.unwrap()
}

#[tokio::test]
async fn a_secret_is_in_no_event_failure_or_debug_and_a_masked_record_is_not_imported() {
    let ((events, _guard), queue) = (capture_events(), Queue::temporary().await.unwrap());
    let jobs = run_all(&queue).await;
    let events = events.take().concat();
    assert_has(&events, "*** was refused");
    assert_masked(&events);
    assert_masked(&format!("{jobs:?} {:?}", queue.errors(Filter::all()).await.unwrap()));
    assert_eq!(jobs[0].args.decode::<CallJob>().unwrap().word, SECRET);

    let job = || CallJob::new("returns".into(), SECRET.into());
    assert_eq!(format!("{:?}", job()), r#"CallJob { how: "returns", word: "***" }"#);
    assert_masked(&format!("{:?} {:?}", Push::new(job()), queue.push_statement(job()).unwrap()));
    let masked = jobs.into_iter().map(JobRecord::masked);
    assert_has(queue.import(masked, ImportIds::New).await.unwrap_err(), "its secrets are masked");
}

#[cfg(feature = "cli")]
on_each_store! {
    async fn operators_see_the_new_fields_and_no_secret_but_in_an_export(place) {
        use crate::dashboard::site::{Site, send};
        use crate::retryctl::commands::retryctl;

        let site = Site::of(place.open().await).await;
        run_all(&site.queue).await;
        for command in ["list", "errors", "show 1", "show 2", "show 3", "show 4"] {
            assert_masked(&retryctl(&place, command).text());
            assert_masked(&retryctl(&place, &format!("{command} --json")).text());
        }
        for page in ["", "/errors", "/jobs", "/jobs/1", "/jobs/2", "/jobs/3", "/jobs/4"] {
            assert_masked(&site.get(page).await.text());
            assert_masked(&site.get(&format!("/api{}", if page.is_empty() { "/stats" } else { page })).await.text());
        }
        assert_has(retryctl(&place, "export").text(), "sesame");
        assert_has(site.get("/jobs/1/export").await.text(), "sesame");
        let as_reader = |path| send(site.request(reqwest::Method::GET, path).header("x-user", "reader"));
        as_reader("/jobs/1/export").await.is_page(403, "a reader cannot download it");
        assert!(!as_reader("/jobs/1").await.text().contains("Download"));

        assert_eq!(retryctl(&place, "list --priority -3 --json").json().as_array().unwrap().len(), 3);
        assert_eq!(site.get("/api/jobs?priority=0,7").await.ids(), [4]);
        assert_has(retryctl(&place, "show 1").text(), "Priority   -3");
        assert_has(site.get("/jobs/1").await.text(), "t-17");
        let again = "pushes its follow-up jobs again";
        assert_has(site.get("/jobs/relaunch?id=1&state=succeeded").await.text(), again);
        assert_has(retryctl(&place, "relaunch 1 --state succeeded --dry-run").stderr, again);
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Login {
    scheme: String,
    key: [u8; 4],
    serial: u128,
    scopes: std::collections::BTreeMap<String, u8>,
}

#[job(tries = 1, handle = job)]
#[retry(tries = 1)]
#[retry(tries = 2, backoff = "none")]
async fn log_in(#[secret] login: Login) -> anyhow::Result<()> {
    job.save(&(login.key, 3)).await?;
    anyhow::bail!("{login:?} {:#?} got Bearer abcdefOTHER123456", login.key)
}

#[tokio::test]
async fn every_part_of_a_secret_is_masked_and_none_hides_another_from_the_scrubber() {
    let ((events, _guard), queue) = (capture_events(), Queue::temporary().await.unwrap());
    let scopes = [("tok-9z".into(), 1)].into();
    let login =
        Login { scheme: "Bearer".into(), key: [201, 202, 203, 204], serial: u128::MAX, scopes };
    let id = queue.push(LogInJob::new(login)).await.unwrap();
    Worker::new(&queue).register::<LogInJob>().drain().await.unwrap();
    let job = queue.wait(id).await.unwrap().masked();
    let shown =
        format!("{} {} {}", job.failures[0].error, job.checkpoint.unwrap(), events.take().concat());
    for part in ["OTHER", "203,", "tok-9z", &u128::MAX.to_string()] {
        assert!(!shown.contains(part), "{part} is in {shown}");
    }
    assert_has(shown, "serial: ***");
}
