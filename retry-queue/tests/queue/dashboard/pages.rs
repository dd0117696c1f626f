//! What the pages do without their script.

use reqwest::{Method, Url};

use super::site::{AS_FILLED, Answer, Site, client, send};
use crate::retryctl::commands::retryctl;
use crate::support::assert_has;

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
        for path in ["", "/errors", "/jobs?limit=2", "/jobs/1", "/jobs/purge?state=dead"] {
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
        let stale = follow(&site, site.post("/do/relaunch?job=2&state=dead").await).await;
        assert_has(stale, "Job 2 (succeeded) was left");
        assert_has(follow(&site, site.post("/do/cancel?job=9").await).await, "There is no job 9");
        let none = follow(&site, site.post("/do/cancel?id=1&back=jobs").await).await;
        assert_has(none, "They had changed since the page was loaded");
        assert_eq!(site.states().await, AS_FILLED);
    }

    async fn a_form_never_leads_to_another_site(place) {
        let site = Site::filled(&place).await;
        let request = site.request(Method::POST, "/do/cancel?all=true&back=//elsewhere.example");
        send(request).await.is_page(400, "`back` is invalid");
        assert_eq!(site.states().await, AS_FILLED);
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
