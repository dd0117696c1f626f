//! A job with markup in every field that is shown.

use retry_queue::{ImportIds, JobRecord, Queue};
use serde_json::json;

use super::site::Site;
use crate::support::assert_has;

pub const FIELDS: [&str; 20] = [
    "kind",
    "args",
    "key",
    "tag",
    "unique",
    "checkpoint",
    "worker",
    "log",
    "death",
    "error",
    "cause",
    "backtrace",
    "type",
    "class",
    "location",
    "trylog",
    "tryworker",
    "reason",
    "by",
    "result",
];

pub fn markup(field: &str) -> String {
    format!("\"'></textarea><img src=x onerror=alert(1) id={field}>&amp;")
}

/// Job 1 is dead, and job 2 has succeeded.
pub async fn store(queue: &Queue) {
    let (m, at) = (markup, "2026-01-01T00:00:00Z");
    let failure = json!({
        "attempt": 1, "at": at, "worker": m("tryworker"), "error": m("error"), "causes": [m("cause")],
        "backtrace": m("backtrace"), "error_type": m("type"), "classes": [m("class")],
        "location": m("location"), "log": [m("trylog")],
    });
    let dead = json!({
        "id": 1, "kind": m("kind"), "state": "dead", "tries": 1, "args": { m("args"): m("args") },
        "key": m("key"), "tags": [m("tag")], "unique": m("unique"), "checkpoint": m("checkpoint"),
        "created_at": at, "started_at": at, "finished_at": at, "worker": m("worker"), "log": [m("log")],
        "death_reason": m("death"), "failures": [failure],
        "postponement": { "count": 1, "at": at, "reason": m("reason"), "causes": [m("reason")] },
        "actions": [{ "kind": "pushed", "by": m("by"), "at": at }],
    });
    let succeeded = json!({
        "id": 2, "kind": m("kind"), "state": "succeeded", "args": {}, "created_at": at,
        "finished_at": at, "result": m("result"),
    });
    let jobs =
        [dead, succeeded].map(|job| serde_json::from_str::<JobRecord>(&job.to_string()).unwrap());
    queue.import(jobs.to_vec(), ImportIds::Keep).await.unwrap();
}

pub fn paths() -> Vec<String> {
    let query = |name| {
        form_urlencoded::Serializer::new(String::new()).append_pair(name, &markup(name)).finish()
    };
    let lists =
        ["kind", "tag", "key", "error", "since"].map(|name| format!("/jobs?{}", query(name)));
    let pages = ["", "/errors", "/keys", "/jobs", "/jobs/1", "/jobs/2"].map(str::to_owned);
    let others =
        [format!("/jobs/relaunch?{}", query("kind")), format!("/jobs?{}=1", &query("key")[4..])];
    [&pages[..], &lists, &others].concat()
}

on_each_store! {
    async fn stored_markup_stays_text(place) {
        let site = Site::of(place.open().await).await;
        store(&site.queue).await;
        let mut shown = String::new();
        for path in paths() {
            let page = site.get(&path).await.body;
            assert!(!page.contains("<img") && !page.contains("</textarea"), "{path}:\n{page}");
            shown += &page;
        }
        for field in FIELDS {
            assert_has(&shown, &format!("&lt;img src=x onerror=alert(1) id={field}&gt;&amp;amp;"));
        }
        assert_has(site.get("/metrics").await.text(), r#"retry_queue_paused{kind="\"'></textarea>"#);
    }
}
