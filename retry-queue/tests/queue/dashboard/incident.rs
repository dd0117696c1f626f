//! The dashboard in Chromium, while a worker, a colleague and the database change things behind the page.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fantoccini::key::Key;
use retry_queue::{Filter, JobId, State, Worker, job};
use serde_json::json;

use super::chromium::Browser;
use super::site::Site;
use crate::support::{Log, Place, assert_has, count, eventually, record};

#[derive(Clone, Default)]
struct Gateway {
    is_up: Arc<AtomicBool>,
    calls: Log,
}

#[job(tries = 1)]
async fn pay(order: u32, #[context] gateway: &Gateway) -> Result<(), &'static str> {
    gateway.calls.add(order);
    if gateway.is_up.load(SeqCst) { Ok(()) } else { Err("connection refused") }
}

struct Incident {
    browser: Browser,
    site: Site,
    gateway: Gateway,
}

impl Incident {
    /// So many jobs have died, and a worker is running.
    async fn start(place: &Place, dead: u32) -> Option<Self> {
        let (browser, site) = (Browser::start().await?, Site::of(place.open().await).await);
        let gateway = Gateway::default();
        let worker = Worker::new(&site.queue).register::<PayJob>().context(gateway.clone());
        tokio::spawn(worker.run_until(pending::<()>()));
        let incident = Self { browser, site, gateway };
        incident.let_die(dead).await;
        Some(incident)
    }

    async fn let_die(&self, jobs: u32) {
        for id in self.site.queue.push_all((0..jobs).map(PayJob::new)).await.unwrap() {
            assert_eq!(self.site.queue.wait(id).await.unwrap().state, State::Dead);
        }
        self.gateway.calls.take();
    }

    async fn open(&self, path: &str) {
        self.browser.open(&format!("{}{path}", self.site.url)).await;
    }

    /// The page stays as it is until the user acts, as it does between two refreshes.
    async fn freeze(&self) {
        self.browser.eval("(whyHeldStill = () => 'Frozen.', null)").await;
    }

    async fn ticks(&self) -> serde_json::Value {
        self.browser
            .eval("[...document.querySelectorAll('td input:checked')].map((box) => box.value)")
            .await
    }

    /// `stop` and `start` are those of the database.
    async fn goes_through_an_outage(&self, stop: impl FnOnce(), start: impl FnOnce()) {
        let browser = &self.browser;
        self.open("").await;
        browser.eval("getSelection().selectAllChildren(document.querySelector('h1'))").await;
        browser.until("#status", "Not refreshing while text is selected. This page is from ").await;
        stop();
        browser.until("#status", "The store is not answering").await;
        browser.until(".age", "s ago").await;
        browser.click("#kinds button").await;
        browser.until("#notice.failure", "pay was not paused: ").await;
        start();
        browser.eval("getSelection().empty()").await;
        browser.until_true("document.querySelector('#status').textContent === ''").await;
        assert_eq!(browser.text("#kinds button").await, "Pause");
        assert!(!self.site.queue.stats().await.unwrap()[0].paused);
    }
}

on_each_store! {
    async fn a_confirmed_purge_spares_what_died_after_the_count(place) {
        let Some(incident) = Incident::start(&place, 8).await else { return };
        let (browser, queue) = (&incident.browser, &incident.site.queue);
        // These have lower ids than any bound could tell from those that are counted.
        queue.pause("pay").await.unwrap();
        let waiting = queue.push_all((0..100).map(PayJob::new)).await.unwrap();
        incident.open("/jobs?state=dead").await;
        browser.click("#matching a[href*=purge]").await;
        browser.until("#confirm h1", "Purge 8 jobs?").await;
        queue.resume("pay").await.unwrap();
        eventually("they die", async || count(queue, State::Dead).await == 108).await;
        browser.double_click("#confirm button", Duration::from_millis(150)).await;
        browser.until("#notice", "8 jobs purged. 100 jobs left: matching now, but not counted.").await;
        let left: Vec<JobId> = queue.list(Filter::all()).await.unwrap().iter().map(|job| job.id).collect();
        assert_eq!(left, waiting);
    }

    async fn a_double_click_runs_a_job_once_at_any_pace(place) {
        let Some(incident) = Incident::start(&place, 1).await else { return };
        let (browser, queue, id) = (&incident.browser, &incident.site.queue, JobId::from(1));
        incident.open("/jobs/1").await;
        // From the second round on, the page shows the notice of the one before.
        for (relaunches, gap) in (1..).zip([0, 60, 120, 250, 400]) {
            browser.until("h1", "dead").await;
            browser.double_click("#relaunch button", Duration::from_millis(gap)).await;
            browser.until_true(&format!("!isActing && main.innerText.split('Relaunched by').length > {relaunches}")).await;
            assert_eq!(queue.wait(id).await.unwrap().state, State::Dead, "{gap} ms");
            assert_eq!(incident.gateway.calls.take().len(), 1, "{gap} ms");
            assert_eq!(record(queue, id).await.actions.len(), relaunches, "{gap} ms");
        }
    }

    async fn a_colleagues_relaunch_voids_a_click_and_a_success_is_run_again_only_after_a_question(place) {
        let Some(incident) = Incident::start(&place, 1).await else { return };
        let (browser, id) = (&incident.browser, JobId::from(1));
        let colleague = incident.site.queue.acting_as("eve");
        incident.open("/jobs/1").await;
        for (is_up, state) in [(false, "dead"), (true, "succeeded")] {
            incident.freeze().await;
            incident.gateway.is_up.store(is_up, SeqCst);
            colleague.relaunch(id).await.unwrap();
            colleague.wait(id).await.unwrap();
            browser.until_true("!isActing").await;
            browser.click("#relaunch button").await;
            browser.until("#notice.failure", &format!("Job 1 ({state}) was left: it has changed")).await;
            assert_eq!(incident.gateway.calls.take().len(), 1);
        }
        browser.click("#relaunch a").await;
        browser.until("#confirm", "even those that have succeeded already").await;
        assert!(incident.gateway.calls.entries().is_empty());
        browser.click("#confirm button").await;
        browser.until_true("main.innerText.split('Try 1 succeeded').length === 3").await;
        let story = browser.text("#timeline").await;
        assert_eq!(["Died: no tries left", "by eve", "by ada"].map(|it| story.matches(it).count()), [2, 2, 1], "{story}");
    }

    async fn every_figure_follows_a_cause_that_is_relaunched_and_dies_again(place) {
        let Some(incident) = Incident::start(&place, 30).await else { return };
        let (browser, queue) = (&incident.browser, &incident.site.queue);
        queue.pause("pay").await.unwrap();
        incident.open("/overview?range=1h").await;
        browser.click("#failing .button").await;
        browser.until("#confirm", "pay is paused, so its jobs wait").await;
        browser.click("#confirm button").await;
        browser.until("#held-up", "paused, with 30 jobs due").await;
        assert_eq!(browser.eval("location.search").await, "?range=1h");
        browser.until("#activity", "Due and waiting 30").await;

        // Each state that the page is ever in: the dead by the total, the cause, the chart and the kind.
        browser.eval("(window.seen = new Set(), new MutationObserver(() => seen.add(
            ['#totals .dead strong', '#failing .size', 'figcaption .dead', '#kinds td.dead']
                .map((it) => document.querySelector(it)?.textContent.replace(/\\D/g, '') ?? '0').join(' ')
        )).observe(main, { subtree: true, childList: true, characterData: true }), null)").await;
        let ids: Vec<JobId> = (1..=30).map(JobId::from).collect();
        queue.cancel(Filter::all().ids(ids[10..].to_vec())).await.unwrap();
        queue.resume("pay").await.unwrap();
        browser.until_true("seen.has('10 10 10 10')").await;
        queue.relaunch(State::Cancelled).await.unwrap();
        browser.until_true("seen.has('30 30 30 30')").await;
        assert_eq!(browser.eval("[...seen].filter((it) => new Set(it.split(' ')).size > 1)").await, json!([]));
    }

    async fn back_keeps_the_ticks_on_their_jobs_and_the_form_in_step_with_the_list(place) {
        let Some(incident) = Incident::start(&place, 40).await else { return };
        let browser = &incident.browser;
        incident.open("/jobs?state=dead").await;
        for id in [30, 3, 2] {
            browser.click(&format!("#job-{id} input")).await;
        }
        browser.click("#job-2 th a").await;
        browser.until("#timeline", "Died").await;
        incident.let_die(4).await;
        browser.client.back().await.unwrap();
        browser.until("#ticked", "3 ticked").await;
        assert_eq!(incident.ticks().await, json!(["30", "3", "2"]));
        browser.until_true("scrollY > 0 && document.activeElement.href?.endsWith('jobs/2') === true").await;

        browser.click("#ticked button[formaction$=purge]").await;
        browser.until("#confirm h1", "Purge 3 jobs?").await;
        browser.click("a.back").await;
        browser.until("#ticked", "3 ticked").await;
        assert_eq!(incident.ticks().await, json!(["30", "3", "2"]));
        assert_eq!(browser.eval("[location.search, document.activeElement.textContent]").await, json!(["?state=dead", "Purge…"]));

        browser.find("input[name=kind]").await.send_keys(&format!("other{}", char::from(Key::Enter))).await.unwrap();
        browser.until("#empty", "No jobs match").await;
        browser.client.back().await.unwrap();
        browser.until_true("document.querySelector('#jobs') !== null && document.querySelector('[name=kind]').value === ''").await;
    }

    async fn a_pause_and_a_range_keep_the_place_and_the_notice_goes(place) {
        let Some(incident) = Incident::start(&place, 2).await else { return };
        let browser = &incident.browser;
        browser.client.set_window_size(1280, 500).await.unwrap();
        incident.open("").await;
        browser.click("#activity a[href*='6d']").await;
        browser.until(".axis", "6d ago").await;
        browser.eval("scrollTo(0, 9999)").await;
        browser.double_click("#kinds button", Duration::from_millis(200)).await;
        browser.until("#notice", " UTC pay is paused").await;
        let place = "[scrollY > 0, location.search, document.activeElement.ariaLabel]";
        assert_eq!(browser.eval(place).await, json!([true, "?range=6d", "Resume pay"]));

        assert!(incident.site.queue.resume("pay").await.unwrap());
        browser.until("#kinds button", "Pause").await;
        // Moves the page's clock on.
        browser.eval("document.getAnimations().forEach((animation) => animation.finish())").await;
        assert_eq!(browser.text("#notice").await, "");
    }
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread")]
async fn a_page_says_that_postgres_has_stopped_and_what_was_not_done() {
    let Some(server) = test_postgres::Server::start() else { return };
    let Some(incident) = Incident::start(&Place::at(server.url()), 1).await else { return };
    incident.goes_through_an_outage(|| server.stop(), || server.restart()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_says_that_its_file_has_gone_and_what_was_not_done() {
    let place = Place::sqlite();
    let Some(incident) = Incident::start(&place, 1).await else { return };
    let rename = |from: &str, to: &str| std::fs::rename(place.file(from), place.file(to)).unwrap();
    incident
        .goes_through_an_outage(|| rename("jobs.db", "away"), || rename("away", "jobs.db"))
        .await;

    std::fs::copy(place.file("jobs.db"), place.file("backup")).unwrap();
    rename("backup", "jobs.db");
    let page = incident.site.get("").await;
    assert_has(&page.body, "Restart the program that serves this dashboard.");
    assert!(!page.body.contains("keeps trying"));
}
