//! Who may do what, and the limits of a request.

use reqwest::Method;

use super::site::{AS_FILLED, Site, send};
use crate::support::assert_has;

const PAGES: [&str; 7] =
    ["/keys?key=charge", "", "/errors", "/jobs", "/jobs/1", "/jobs/relaunch", "/jobs/1/export"];
const READS: [&str; 5] = ["/api/stats", "/api/errors", "/api/jobs", "/api/jobs/1", "/metrics"];
const CHANGES: [&str; 13] = [
    "/api/jobs/1/relaunch",
    "/api/jobs/4/cancel",
    "/api/jobs/1/purge",
    "/api/jobs/relaunch?all=true",
    "/api/jobs/cancel?all=true",
    "/api/jobs/purge?all=true",
    "/api/kinds/charge/pause",
    "/api/kinds/report/resume",
    "/do/relaunch?all=true",
    "/do/cancel?all=true",
    "/do/purge?all=true",
    "/do/pause?kind=charge",
    "/do/resume?kind=report",
];

async fn assert_all_changes_refused(
    site: &Site,
    method: Method,
    header: (&str, &str),
    status: u16,
) {
    site.queue.pause("report").await.unwrap();
    for path in CHANGES {
        let answer = send(site.request(method.clone(), path).header(header.0, header.1)).await;
        assert_eq!(answer.status, status, "{method} {path} with {header:?}");
    }
    assert_eq!(site.states().await, AS_FILLED);
    let paused: Vec<bool> = site.queue.stats().await.unwrap().iter().map(|it| it.paused).collect();
    assert_eq!(paused, [false, true]);
}

on_each_store! {
    async fn no_user_sees_nothing_and_changes_nothing(place) {
        let site = Site::filled(&place).await;
        let get = async |path| send(site.request(Method::GET, path).header("x-user", "nobody")).await;
        for path in PAGES {
            let answer = get(path).await;
            answer.is_page(401, "Not logged in");
            assert!(!answer.body.contains("charge") && !answer.body.contains(&place.location));
        }
        for path in READS {
            get(path).await.is_problem(401, "not logged in");
        }
        assert_all_changes_refused(&site, Method::POST, ("x-user", "nobody"), 401).await;
    }

    async fn a_reader_sees_everything_but_the_buttons(place) {
        let site = Site::filled(&place).await;
        for path in PAGES.into_iter().chain(READS) {
            let text = send(site.request(Method::GET, path).header("x-user", "reader")).await.text();
            assert_has(&text, "charge");
            assert!(!text.contains("method=\"post\"") && !text.contains("Relaunch…"), "{path}");
        }
        assert_all_changes_refused(&site, Method::POST, ("x-user", "reader"), 403).await;
    }

    async fn a_change_from_another_origin_is_refused(place) {
        let site = Site::filled(&place).await;
        for header in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "https://elsewhere.example"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            assert_all_changes_refused(&site, Method::POST, header, 403).await;
        }
        let own = site.url.strip_suffix("/acme/queue").unwrap();
        send(site.request(Method::POST, CHANGES[0]).header("origin", own)).await.json();
        assert_eq!(site.states().await, "queued succeeded dead retrying queued");
    }

    async fn no_get_changes_anything(place) {
        let site = Site::filled(&place).await;
        for method in [Method::GET, Method::HEAD] {
            assert_all_changes_refused(&site, method, ("accept", "*/*"), 405).await;
        }
    }

    async fn every_answer_has_the_security_policy(place) {
        let site = Site::filled(&place).await;
        for path in PAGES.into_iter().chain(READS).chain(["/jobs/9", "/api/jobs/9"]) {
            let answer = site.get(path).await;
            let policy = answer.header("content-security-policy");
            assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}");
            assert_eq!(answer.header("x-content-type-options"), "nosniff");
        }
    }

    async fn a_request_past_a_limit_is_refused(place) {
        let site = Site::filled(&place).await;
        let kind = |bytes| format!("kind={}", "x".repeat(bytes));
        site.get(&format!("/api/jobs?{}", kind(17_000))).await.is_problem(414, "16 KiB");
        site.post_body("/api/jobs/purge", "text/plain", &kind(66_000)).await.is_problem(413, "64 KiB");
        site.get("/api/jobs?limit=201").await.is_problem(400, "from 1 to 200");
        site.get("/jobs?limit=201").await.is_page(400, "from 1 to 200");
        let ids = |count| format!("/api/jobs?id={}", vec!["1"; count].join(","));
        site.get(&ids(201)).await.is_problem(400, "up to 200 values");
        assert_eq!(site.get(&ids(200)).await.ids(), [1]);
    }
}
