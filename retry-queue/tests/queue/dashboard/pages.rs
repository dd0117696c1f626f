//! What the pages do without their script.

use reqwest::{Method, Url};

use super::site::{AS_FILLED, Answer, Site, client, send};
use crate::operator::monitor::ReportJob;
use crate::retryctl::commands::retryctl;
use crate::support::{HOUR, assert_has};

/// The values of an attribute, as absolute URLs.
fn urls(page: &str, base: &str, attribute: &str) -> Vec<Url> {
    let base = Url::parse(base).unwrap();
    let start = format!(" {attribute}=\"");
    let values = page.split(&start).skip(1).map(|rest| rest.split('"').next().unwrap());
    values.map(|value| base.join(&value.replace("&amp;", "&")).unwrap()).collect()
}

/// The page that a form's answer leads to.
async fn follow(site: &Site, answer: Answer) -> String {
    assert_eq!(answer.status, 303, "{}", answer.body);
    let form = Url::parse(&format!("{}/do/it", site.url)).unwrap();
    let cookie = answer.header("set-cookie").split(';').next().unwrap();
    send(client().get(form.join(answer.header("location")).unwrap()).header("cookie", cookie))
        .await
        .body
}

on_each_store! {
    async fn every_link_leads_to_a_page_below_the_mount(place) {
        let site = Site::filled(&place).await;
        let mut seen = std::collections::HashSet::new();
        for path in ["", "/errors", "/jobs?limit=2", "/jobs/1", "/keys", "/jobs/purge?state=dead", "/errors?state=dead,queued"] {
            let (page, base) = (site.get(path).await.text(), format!("{}{path}", site.url));
            for url in [urls(&page, &base, "href"), urls(&page, &base, "src")].concat() {
                assert!(url.as_str().starts_with(&site.url), "{url} in {path}");
                if seen.insert(url.clone()) {
                    assert_eq!(send(client().get(url.clone())).await.status, 200, "{url} in {path}");
                }
            }
        }
        assert!(seen.len() > 30);
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn an_empty_page_says_what_to_do_next(place) {
        let site = Site::of(place.open().await).await;
        site.get("").await.is_page(200, "queue.push");
        site.get("/errors").await.is_page(200, "Nothing is failing");
        site.get("/jobs?kind=none").await.is_page(200, "Clear the filters");
        site.get("/jobs/1").await.is_page(404, "purged or pruned");
        site.get("/jobs?since=soon").await.is_page(200, "value=\"soon\"");
        site.get("/keys").await.is_page(200, "No key is held");
    }

    async fn a_form_that_is_sent_twice_is_acted_on_once(place) {
        let site = Site::filled(&place).await;
        let form = "/do/relaunch?kind=charge&form=7";
        assert_has(follow(&site, site.post(form).await).await, "2 jobs relaunched.");
        site.queue.cancel(retry_queue::JobId::from(1)).await.unwrap();
        place.sql("UPDATE retry_jobs SET status = 'dead' WHERE id = 1").await;
        assert_has(follow(&site, site.post(form).await).await, "sent twice, and acted on once");
        assert_eq!(site.states().await, "dead succeeded queued retrying queued");
    }

    async fn a_stale_page_changes_nothing_and_says_so(place) {
        let site = Site::filled(&place).await;
        let stale = follow(&site, site.post("/do/relaunch?job=2&version=0").await).await;
        assert_has(stale, "Job 2 (succeeded) was left");
        assert_has(follow(&site, site.post("/do/cancel?job=9").await).await, "There is no job 9");
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn a_form_never_leads_to_another_site(place) {
        let site = Site::filled(&place).await;
        let request = site.request(Method::POST, "/do/cancel?all=true&back=//elsewhere.example");
        send(request).await.is_page(400, "back</bdi></code> is invalid");
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn a_last_page_that_has_been_purged_gives_way_to_the_one_before(place) {
        let site = Site::of(place.open().await).await;
        place.add_dead_jobs(5).await;
        let page = follow(&site, site.post("/do/purge?id=1&back=jobs%3Flimit%3D2%26before%3D2").await).await;
        assert_eq!([5, 4, 3, 2, 1].map(|id| page.contains(&format!("id=\"job-{id}\""))), [false, false, true, true, false]);
        assert_has(page, "1 job purged.");
    }

    async fn a_relaunch_of_a_cause_names_the_retrying_jobs_that_it_leaves(place) {
        let site = Site::filled(&place).await;
        let question = site.get("/jobs/relaunch?error=e").await.text();
        assert_has(&question, "Relaunch 2 jobs?");
        assert_has(&question, "Left out: 1 job with this cause still retrying.");
        let all = urls(&question, &format!("{}/jobs/relaunch", site.url), "href");
        let wider = all.iter().find(|url| url.as_str().contains("retrying")).unwrap();
        send(client().get(wider.clone())).await.is_page(200, "Relaunch 3 jobs?");
    }

    async fn a_filter_is_read_as_people_type_it_or_refused_in_plain_words(place) {
        let site = Site::filled(&place).await;
        for ids in ["1+3", "%231,%233", "1,+3,", "+1%0A3+"] {
            let page = site.get(&format!("/jobs?id={ids}&min_tries=+")).await.text();
            assert_eq!((page.matches("id=\"job-").count(), page.contains("id=\"job-3")), (2, true), "{ids}");
        }
        for (query, message) in [
            ("older_than=2026-01-05", "Older than: <code><bdi>2026-01-05</bdi></code> is no length of time"),
            ("id=seven", "Ids: <code><bdi>seven</bdi></code> is no job"),
            ("min_tries=-1", "Tries, at least: it must be a whole number from 0"),
        ] {
            site.get(&format!("/jobs?{query}")).await.is_page(200, message);
        }
    }

    async fn groups_are_described_by_their_states_and_a_blank_cause_has_a_link(place) {
        let site = Site::filled(&place).await;
        place.sql("UPDATE retry_jobs SET status = 'succeeded', due_at = 1 WHERE id = 1; UPDATE retry_jobs SET cause = ' ' WHERE id = 4").await;
        site.get("/errors?state=succeeded").await.is_page(200, "1 job now succeeded");
        site.get("/errors").await.is_page(200, "(no message)</bdi></a>");
    }

    async fn a_notice_writes_names_and_numbers_as_the_page_does(place) {
        let site = Site::of(place.open().await).await;
        place.add_dead_jobs(3303).await;
        site.queue.pause("old").await.unwrap();
        let page = follow(&site, site.post("/do/relaunch?kind=old").await).await;
        assert_has(page, "3,303 jobs relaunched. <code><bdi>old</bdi></code> is paused");
    }

    async fn overdue_jobs_and_a_schedule_with_no_worker_are_above_the_causes(place) {
        let queue = place.open_frozen().await;
        queue.push_all((0..900).map(|_| ReportJob::new("x".into()))).await.unwrap();
        place.sql("INSERT INTO retry_schedules (kind, hash, line, done_until, next_tick_at, announced_at) VALUES ('tidy', 1, 'every 5m', 1, 2, 1700000000000000)").await;
        place.clock.advance(2 * HOUR);
        let page = Site::of(queue).await.get("").await.text();
        let (top, rest) = page.split_once("id=\"activity\"").unwrap();
        assert_has(top, "900 jobs due; one has waited 2h for a worker");
        assert_has(top, "no worker has the schedule <code><bdi>every 5m");
        assert_has(rest, "Due and waiting 900");
    }

    async fn a_download_is_an_export(place) {
        let site = Site::filled(&place).await;
        assert_eq!(site.get("/jobs/3/export").await.text(), retryctl(&place, "export 3").text());
    }
}

#[cfg(all(unix, feature = "postgres"))]
#[tokio::test(flavor = "multi_thread")]
async fn a_postgres_that_is_down_is_named_and_the_server_recovers() {
    let Some(server) = test_postgres::Server::start() else { return };
    let site = Site::filled(&crate::support::Place::at(server.url())).await;
    site.get("").await.is_page(200, "charge");
    server.stop();
    let (page, api, metrics) =
        tokio::join!(site.get(""), site.get("/api/jobs"), site.get("/metrics"));
    page.is_page(503, "The store is not answering");
    assert_eq!((api.status, metrics.status), (503, 503));
    server.restart();
    crate::support::eventually("a page", async || site.get("").await.status == 200).await;
}
