//! What people do in the dashboard, in Chromium.

use std::future::pending;

use axum::Router;
use axum::response::Html;
use fantoccini::key::Key;
use retry_queue::Worker;
use serde_json::json;

use super::chromium::Browser;
use super::hostile;
use super::serve::Serve;
use super::site::{AS_FILLED, Site, listen};
use crate::operator::monitor::ChargeJob;
use crate::support::{Log, Place, assert_has, eventually};

async fn visit(path: &str) -> Option<(Browser, Site, Place)> {
    let (browser, place) = (Browser::start().await?, Place::sqlite());
    let site = Site::filled(&place).await;
    browser.open(&format!("{}{path}", site.url)).await;
    Some((browser, site, place))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_is_relaunched_from_the_printed_url_and_seen_to_succeed() {
    let Some((browser, site, place)) = visit("").await else { return };
    let log = Log::default();
    log.add("fixed");
    tokio::spawn(
        Worker::new(&site.queue).register::<ChargeJob>().context(log).run_until(pending::<()>()),
    );
    let serve = Serve::start(&place, &[], &[]);

    browser.open(&serve.printed).await;
    assert_eq!(browser.client.current_url().await.unwrap().as_str(), serve.url(""));
    assert_eq!(browser.eval("document.cookie").await, "");
    browser.click("header a[href$=errors]").await;
    browser.until("#groups li", "card declined").await;
    browser.click("#groups li .button").await;
    browser.until("#confirm h1", "Relaunch 2 jobs?").await;
    browser.click("#confirm button").await;
    browser.until("#notice", "2 jobs relaunched.").await;
    browser.until("#groups", "no ledger").await;
    browser.click("header a[href$=overview]").await;
    browser.until("#totals .succeeded strong", "3").await;
    assert_eq!(site.states().await, "succeeded succeeded succeeded retrying queued");
    browser.open(&serve.url("jobs/1")).await;
    browser.until("#timeline", "Relaunched by dashboard").await;

    drop(serve);
    browser.until("#status", "The server is not answering").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_are_filtered_ticked_and_changed_after_a_count() {
    let Some((browser, site, _place)) = visit("/jobs").await else { return };
    browser
        .find("input[name=kind]")
        .await
        .send_keys(&format!(" charge {}", char::from(Key::Enter)))
        .await
        .unwrap();
    browser.until("#filters", "Clear").await;
    assert_eq!(browser.eval("location.search").await, "?kind=charge");
    browser.click("#job-3 input").await;
    browser.click("#ticked button[formaction$=purge]").await;
    browser.until("#confirm h1", "Purge 1 job?").await;
    assert_eq!(site.states().await, AS_FILLED);
    browser.click("#confirm button").await;
    browser.until("#notice", "1 job purged.").await;
    assert_eq!(browser.eval("location.search").await, "?kind=charge");

    browser.open(&format!("{}/jobs?kind=report", site.url)).await;
    browser.click("#matching a[href*=cancel]").await;
    browser.until("#confirm h1", "Cancel 2 jobs?").await;
    site.queue.push(crate::operator::monitor::ReportJob::new("not counted".into())).await.unwrap();
    browser.click("#confirm button").await;
    browser.until("#notice", "2 jobs cancelled.").await;
    assert_eq!(site.states().await, "dead succeeded cancelled cancelled queued");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_keeps_what_is_typed_and_what_is_ticked() {
    let Some((browser, _site, place)) = visit("/jobs").await else { return };
    browser.find("input[name=error]").await.send_keys("half a wo").await.unwrap();
    place.add_dead_jobs(1).await;
    browser.find("#job-6").await;
    let typed = browser.eval("[document.activeElement.name, document.activeElement.value]").await;
    assert_eq!(typed, json!(["error", "half a wo"]));

    browser.click("#job-6 input").await;
    place.sql("DELETE FROM retry_jobs WHERE id = 6").await;
    browser.until("#status", "Not refreshing while jobs are ticked").await;
    assert_eq!(browser.eval("document.querySelector('#job-6 input').checked").await, true);
    browser.click("#job-6 input").await;
    eventually("job 6 goes", async || {
        browser.eval("!document.querySelector('#job-6')").await == true
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_tells_its_story_and_a_double_click_relaunches_it_once() {
    let Some((browser, site, _place)) = visit("/jobs/1").await else { return };
    for text in ["Try 2 failed", "cannot charge order 1", "card declined", "monitor.rs"] {
        browser.until("#timeline", text).await;
    }
    browser.until("#arguments", "\"customer\": \"ada\"").await;
    browser.eval("(button => (button.click(), setTimeout(() => button.click())))(document.querySelector('#relaunch button'))").await;
    browser.until("#notice", "1 job relaunched.").await;
    let story = browser.find("#timeline").await.text().await.unwrap();
    assert_eq!(story.matches("Relaunched by ada").count(), 1);
    assert_eq!(site.states().await, "queued succeeded dead retrying queued");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kind_is_paused_and_resumed_by_keyboard() {
    let Some((browser, site, _place)) = visit("").await else { return };
    for (label, notice, paused) in
        [("Pause charge", "is paused", true), ("Resume charge", "is resumed", false)]
    {
        let press = async |key: Key| {
            browser.client.active_element().await.unwrap().send_keys(&key).await.unwrap();
        };
        eventually(label, async || {
            press(Key::Tab).await;
            browser.eval("document.activeElement.ariaLabel").await == label
        })
        .await;
        browser.until_true("!isActing").await;
        press(Key::Enter).await;
        browser.until("#notice", notice).await;
        assert_eq!(site.queue.stats().await.unwrap()[0].paused, paused);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_makes_no_element_and_no_page_is_wider_than_a_phone() {
    let Some(browser) = Browser::start().await else { return };
    let place = Place::sqlite();
    let site = Site::of(place.open().await).await;
    hostile::store(&site.queue).await;
    browser.client.set_window_size(390, 800).await.unwrap();
    for path in hostile::paths() {
        browser.open(&format!("{}{path}", site.url)).await;
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        let found = browser.eval(&format!("[document.images.length, {overflow}]")).await;
        assert_eq!(found, json!([0, 0]), "{path}");
    }
    browser.open(&site.url).await;
    browser.click("#kinds button").await;
    browser.until("#notice", &hostile::markup("kind")).await;
    assert!(site.queue.stats().await.unwrap()[0].paused);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_page_and_its_buttons_fit_a_phone_and_a_tablet() {
    let Some((browser, site, place)) = visit("").await else { return };
    place.add_dead_jobs(12_345).await;
    place.sql("UPDATE retry_jobs SET key = 'customer:1234567' WHERE id = 1").await;
    for width in [320, 768, 820, 1030] {
        browser.client.set_window_size(width, 800).await.unwrap();
        for path in ["", "/errors", "/jobs", "/jobs/1", "/keys", "/jobs/purge?state=dead"] {
            browser.open(&format!("{}{path}", site.url)).await;
            let excess = "Math.max(document.documentElement.scrollWidth, ...[...document.querySelectorAll('button, header a')]
                .map((it) => it.getBoundingClientRect().right)) - document.documentElement.clientWidth";
            assert_eq!(
                browser.eval(&format!("[innerWidth, {excess}]")).await,
                json!([width, 0]),
                "{path}"
            );
        }
    }
    browser.client.set_window_size(320, 800).await.unwrap();
    browser.open(&format!("{}/jobs?limit=3", site.url)).await;
    browser.click("thead label span").await;
    browser.until("#ticked", "3 ticked").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_form_of_another_origin_is_refused() {
    let Some((browser, site, _place)) = visit("").await else { return };
    let form = format!(
        "<form method=post action='{}/do/purge?all=true'><button>Go</button></form>",
        site.url
    );
    browser.open(&listen(Router::new().fallback(async || Html(form))).await).await;
    browser.click("button").await;
    assert_has(browser.find("#problem").await.text().await.unwrap(), "another origin");
    assert_eq!(site.states().await, AS_FILLED);
}
