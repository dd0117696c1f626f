//! A crawler that never fetches twice at once from one host, and comes back sooner to a page that has changed.
//!
//! `cargo run -F full --example crawler`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use retry_queue::{Push, Queue, Worker, job};

/// Stands for an hour.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const PAGES: [&str; 3] = ["news", "about", "contact"];
const NEWS_VISITS: usize = 12;

#[job(key = host, unique = format!("{host}/{page}"), handle = job)]
async fn crawl(
    host: String,
    page: String,
    last_seen: Option<(String, Duration)>,
    #[context] client: &reqwest::Client,
) -> anyhow::Result<()> {
    let response = client.get(format!("http://{host}/{page}")).send().await?;
    let text = response.error_for_status()?.text().await?;
    let wait = match last_seen {
        Some((before, wait)) if before == text => wait * 2,
        _ => SHORTEST_WAIT,
    };
    job.then(Push::new(CrawlJob::new(host, page, Some((text, wait)))).after(wait))?;
    Ok(())
}

#[derive(Default)]
struct Site {
    visits: BTreeMap<String, usize>,
    open_requests: usize,
    most_at_once: usize,
}

/// Only the news changes.
async fn serve(State(site): State<Arc<Mutex<Site>>>, Path(page): Path<String>) -> String {
    {
        let mut site = site.lock().unwrap();
        site.open_requests += 1;
        site.most_at_once = site.most_at_once.max(site.open_requests);
    }
    tokio::time::sleep(Duration::from_millis(20)).await;
    let mut site = site.lock().unwrap();
    site.open_requests -= 1;
    let visits = site.visits.entry(page.clone()).or_default();
    *visits += 1;
    if page == "news" { format!("story {visits}") } else { page }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (queue, mut sites) = (Queue::temporary().await?, Vec::new());
    for _ in 0..2 {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (host, site) = (listener.local_addr()?.to_string(), Arc::<Mutex<Site>>::default());
        let routes = Router::new().route("/{page}", get(serve)).with_state(site.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        queue.push_all(PAGES.map(|page| CrawlJob::new(host.clone(), page.into(), None))).await?;
        sites.push((host, site));
    }

    let enough_news = async {
        let has_enough =
            |site: &Mutex<Site>| site.lock().unwrap().visits.get("news") >= Some(&NEWS_VISITS);
        while !sites.iter().all(|(_, site)| has_enough(site)) {
            tokio::time::sleep(SHORTEST_WAIT).await;
        }
    };
    let client = reqwest::Client::builder().no_proxy().build()?;
    Worker::new(&queue).register::<CrawlJob>().context(client).run_until(enough_news).await?;

    for (host, site) in &sites {
        let Site { visits, most_at_once, .. } = &*site.lock().unwrap();
        println!("{host}: visits {visits:?}, at most {most_at_once} at once");
        ensure!(*most_at_once == 1, "two fetches from {host} overlapped");
        ensure!(visits["about"] < visits["news"], "a page that never changes was visited as often");
    }
    let waiting = queue.stats().await?[0].queued;
    println!("{waiting} visits are scheduled, one for each page.");
    ensure!(usize::try_from(waiting)? == sites.len() * PAGES.len(), "a chain broke or forked");
    Ok(())
}
