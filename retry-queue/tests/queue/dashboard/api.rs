//! The JSON API and the metrics.

use std::time::Duration;

use retry_queue::{JobId, State};
use serde_json::json;

use super::site::{AS_FILLED, Site};
use crate::retryctl::commands::retryctl;
use crate::support::{assert_has, record};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

on_each_store! {
    async fn reads_have_the_shapes_of_retryctl(place) {
        let site = Site::filled(&place).await;
        for (path, command) in [
            ("/api/stats", "stats"),
            ("/api/errors", "errors"),
            ("/api/errors?kind=report", "errors --kind report"),
            ("/api/jobs", "list"),
            ("/api/keys", "keys"),
            ("/api/jobs/3", "show 3"),
            ("/api/jobs?id=%231+3,", "list #1 3,"),
        ] {
            assert_eq!(site.get(path).await.json(), retryctl(&place, &format!("{command} --json")).json(), "{path}");
        }
        let preview = site.post("/api/jobs/relaunch?kind=charge&dry_run=true").await.json();
        assert_eq!(preview, retryctl(&place, "relaunch --kind charge --dry-run --json").json());
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn each_filter_selects_its_jobs(place) {
        let site = Site::filled(&place).await;
        let group = site.get("/api/errors").await.json()[0]["group"].as_str().unwrap().to_owned();
        for (query, expected) in [
            ("id=1,%204&id=5", &[5, 4, 1][..]),
            ("state=dead,Queued", &[5, 3, 1]),
            ("kind=report", &[5, 4]),
            ("tag=ada&tag=order:2", &[2]),
            ("key=none", &[]),
            (&format!("cause={group}"), &[3, 1]),
            ("error=NO+LEDGER", &[4]),
            ("error=%25", &[]),
            ("min_tries=2", &[3, 1]),
            ("min-tries=2", &[3, 1]),
            ("since=1h&state=dead", &[3, 1]),
            ("older_than=1h", &[]),
            ("up_to=2", &[2, 1]),
        ] {
            assert_eq!(site.get(&format!("/api/jobs?{query}")).await.ids(), expected, "{query}");
        }
    }

    async fn the_link_header_leads_through_all_pages(place) {
        let site = Site::filled(&place).await;
        let (mut path, mut pages) = (Some("jobs?limit=2".to_owned()), Vec::new());
        while let Some(next) = path {
            let answer = site.get(&format!("/api/{next}")).await;
            path = answer.headers.get("link").map(|link| link.to_str().unwrap()[1..].split('>').next().unwrap().into());
            pages.push(answer.ids());
        }
        assert_eq!(pages, [vec![5, 4], vec![3, 2], vec![1]]);
    }

    async fn one_job_is_relaunched_cancelled_and_purged_in_the_users_name(place) {
        let site = Site::filled(&place).await;
        site.post_body("/api/jobs/1/relaunch", JSON, r#"{"set": "order=2"}"#).await.json();
        site.post("/api/jobs/4/cancel").await.json();
        site.post("/api/jobs/3/purge").await.json();
        assert_eq!(site.states().await, "queued succeeded cancelled queued");
        let job = site.get("/api/jobs/1").await.json();
        assert_eq!(job["args"]["order"], 2);
        assert_eq!(job["actions"].as_array().unwrap().last().unwrap()["by"], "ada");
    }

    async fn a_job_that_is_gone_or_has_moved_on_is_left_and_the_answer_says_why(place) {
        let site = Site::filled(&place).await;
        site.get("/api/jobs/9").await.is_problem(404, "There is no job 9");
        site.post("/api/jobs/9/relaunch").await.is_problem(404, "There is no job 9");
        assert_has(&site.post("/api/jobs/2/relaunch").await.json()["note"], "add `state=succeeded`");
        assert_has(&site.post("/api/jobs/1/cancel").await.json()["note"], "Job 1 (dead) was left");
        assert_has(&site.post("/api/kinds/chrage/pause").await.json()["note"], "Did you mean `charge`?");
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn a_relaunch_that_would_make_a_twin_says_so(place) {
        let site = Site::filled(&place).await;
        place.sql("UPDATE retry_jobs SET unique_value = 'same' WHERE id IN (1, 3)").await;
        assert_eq!(site.post("/api/jobs/1/relaunch").await.json(), json!({ "relaunched": 1 }));
        assert_has(&site.post("/api/jobs/3/relaunch").await.json()["note"], "the same unique value");
    }

    async fn a_bulk_change_needs_a_filter_or_all(place) {
        let site = Site::filled(&place).await;
        for verb in ["relaunch", "cancel", "purge"] {
            let path = format!("/api/jobs/{verb}");
            site.post(&path).await.is_problem(400, "Give a filter, or `all=true`");
            site.post(&format!("{path}?all=false")).await.is_problem(400, "Give a filter");
            site.post(&format!("{path}?kind=")).await.is_problem(400, "`kind` is invalid: it is empty");
            site.post_body(&path, JSON, r#"{"all": true, "id": []}"#).await.is_problem(400, "`id`");
        }
        assert_eq!(site.states().await, AS_FILLED);
        site.post_body("/api/jobs/cancel", FORM, "all=true\n").await.json();
        assert_eq!(site.states().await, "dead succeeded dead cancelled cancelled");
    }

    async fn a_bulk_change_touches_only_what_its_dry_run_counted(place) {
        let site = Site::filled(&place).await;
        let counted = site.post("/api/jobs/purge?state=dead&dry_run=true").await.json();
        place.add_dead_jobs(1).await;
        let body = json!({ "state": ["dead"], "counted": counted["counted"] }).to_string();
        site.post_body("/api/jobs/relaunch", JSON, &body).await.is_problem(400, "No job was relaunched: those jobs were counted for a purge");
        site.post("/api/jobs/purge?counted=17").await.is_problem(400, "no such count");
        assert_eq!(site.post_body("/api/jobs/purge", JSON, &body).await.json(), json!({ "purged": 2, "uncounted": 1 }));
        assert_eq!(site.post_body("/api/jobs/purge", JSON, &body).await.json(), json!({ "purged": 0, "uncounted": 1, "stale": 2 }));
        assert_eq!(site.states().await, "succeeded retrying queued dead");
    }

    async fn a_change_that_names_a_version_is_made_once(place) {
        let site = Site::filled(&place).await;
        let path = format!("/api/jobs/1/relaunch?version={}", site.get("/api/jobs/1").await.json()["version"]);
        assert_eq!(site.post(&path).await.json(), json!({ "relaunched": 1 }));
        site.queue.cancel(JobId::from(1)).await.unwrap();
        let note = "Job 1 (cancelled) was left: it has changed since it was shown.";
        assert_eq!(site.post(&path).await.json(), json!({ "relaunched": 0, "note": note }));
    }

    async fn a_relaunch_is_spread(place) {
        let site = Site::filled(&place).await;
        site.post("/api/jobs/relaunch?kind=charge&spread=1h").await.json();
        let due = async |id: i64| record(&site.queue, JobId::from(id)).await.due_at.unwrap();
        assert!(due(3).await.duration_since(due(1).await).unwrap() >= Duration::from_secs(1800));
    }

    async fn a_pause_shows_at_once_in_the_stats_and_the_metrics(place) {
        let site = Site::filled(&place).await;
        let metrics = site.get("/metrics").await.text();
        assert_has(&metrics, "# TYPE retry_queue_jobs gauge\n");
        assert_has(&metrics, "\nretry_queue_jobs{kind=\"charge\",state=\"dead\"} 2\n");
        assert_has(&metrics, "\nretry_queue_lag_seconds{kind=\"report\"} 0\n");
        for (verb, paused) in [("pause", 1), ("resume", 0)] {
            site.post(&format!("/api/kinds/charge/{verb}")).await.json();
            assert_eq!(site.get("/api/stats").await.json()[0]["paused"] == true, paused == 1);
            assert_has(site.get("/metrics").await.text(), &format!("retry_queue_paused{{kind=\"charge\"}} {paused}\n"));
        }
    }

    async fn a_mistake_is_named(place) {
        let site = Site::filled(&place).await;
        for (path, status, detail) in [
            ("/api/jobs?stat=dead", 400, "Did you mean `state`?"),
            ("/api/stats?kind=charge", 400, "There is no parameter `kind`"),
            ("/api/jobs?state=failed", 400, "`failed` is not one of"),
            ("/api/jobs?since=yesterday", 400, "`since` is invalid"),
            ("/api/jobs?limit=1&limit=2", 400, "given twice"),
            ("/api/jobs/first", 400, "`first` is no job's id"),
            ("/api/queues", 404, "no such route"),
        ] {
            site.get(path).await.is_problem(status, detail);
        }
        site.post_body("/api/jobs/relaunch", JSON, "{\"id\": 1").await.is_problem(400, "no JSON object");
        site.post("/api/jobs/1/relaunch?set=order%3D%7B").await.is_problem(400, "`set` is invalid");
        site.post(&format!("/api/jobs/purge?state={}", State::Queued)).await.is_problem(400, "`state` is invalid");
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn a_nul_in_a_filter_is_no_failure_of_the_store(place) {
        let site = Site::filled(&place).await;
        for name in ["kind", "tag", "key", "error"] {
            assert!(site.get(&format!("/api/jobs?{name}=a%00b")).await.ids().is_empty());
        }
        site.post("/api/kinds/a%00b/pause").await.is_problem(400, "NUL");
    }
}
