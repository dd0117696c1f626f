//! A webhook and mail service. Receivers fail, throttle and recover, and each customer's events still arrive in
//! order and at its pace. An urgent mail passes a backlog, and a request's trace id follows it into its job.
//!
//! `cargo run -F full --example webhooks`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use retry_core::http::CheckStatus;
use retry_queue::{JobId, Queue, Worker, job};

const CUSTOMERS: [&str; 3] = ["steady", "failing", "throttling"];
const EVENTS: u32 = 5;
const NEWSLETTERS: usize = 2000;
const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

tokio::task_local! {
    /// That of the request being served. A real service would ask its tracer.
    static TRACE: String;
}

struct Receivers {
    client: reqwest::Client,
    url: String,
}

#[job(key = customer, ordered, key_rate = "5/s", backoff = "exp(300ms, max = 1m)", handle = job)]
async fn deliver(
    customer: String,
    event: u32,
    #[secret] token: String,
    #[context] receivers: &Receivers,
) -> anyhow::Result<()> {
    let mut request = receivers.client.post(format!("{}/{customer}/{event}", receivers.url));
    if let Some(trace) = job.meta().get("traceparent") {
        request = request.header("traceparent", trace);
    }
    request.bearer_auth(token).send().await?.check_status()?;
    Ok(())
}

type Outbox = Arc<Mutex<Vec<&'static str>>>;

#[job(concurrency = 8)]
async fn newsletter(#[context] outbox: &Outbox) {
    tokio::time::sleep(Duration::from_millis(1)).await;
    outbox.lock().unwrap().push("newsletter");
}

#[job(priority = 10)]
async fn reset_password(#[context] outbox: &Outbox) {
    outbox.lock().unwrap().push("reset");
}

struct Arrival {
    event: u32,
    at: Instant,
    status: StatusCode,
    trace: Option<String>,
}

type Arrivals = Arc<Mutex<BTreeMap<String, Vec<Arrival>>>>;

async fn receive(
    State(arrivals): State<Arrivals>,
    Path((customer, event)): Path<(String, u32)>,
    headers: HeaderMap,
) -> Response {
    let mut arrivals = arrivals.lock().unwrap();
    let earlier = arrivals.entry(customer.clone()).or_default();
    let response = match (customer.as_str(), earlier.len()) {
        ("failing", 0 | 1) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        ("throttling", 2) => {
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")]).into_response()
        }
        _ => StatusCode::OK.into_response(),
    };
    let trace = headers.get("traceparent").and_then(|it| Some(it.to_str().ok()?.to_owned()));
    earlier.push(Arrival { event, at: Instant::now(), status: response.status(), trace });
    response
}

/// What the handler of a request would do.
async fn publish(queue: &Queue, event: u32) -> Result<Vec<JobId>, retry_queue::Error> {
    queue
        .push_all(CUSTOMERS.map(|to| DeliverJob::new(to.into(), event, format!("key-of-{to}"))))
        .await
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).without_time().init();
    let (arrivals, outbox) = (Arrivals::default(), Outbox::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let receivers =
        Router::new().route("/{customer}/{event}", post(receive)).with_state(arrivals.clone());
    tokio::spawn(axum::serve(listener, receivers).into_future());

    let queue = Queue::options()
        .on_push(|meta| meta.extend(TRACE.try_with(|it| ("traceparent".into(), it.clone()))))
        .temporary()
        .await?;
    let newsletters = queue.push_all((0..NEWSLETTERS).map(|_| NewsletterJob::new())).await?;
    let mut jobs = vec![newsletters[NEWSLETTERS - 1]];
    jobs.push(queue.push(ResetPasswordJob::new()).await?);
    let traced = TRACE.scope(TRACEPARENT.into(), publish(&queue, 1)).await?;
    for event in 2..=EVENTS {
        jobs.extend(publish(&queue, event).await?);
    }

    Worker::new(&queue)
        .register::<DeliverJob>()
        .register::<NewsletterJob>()
        .register::<ResetPasswordJob>()
        .context(Receivers { client: reqwest::Client::builder().no_proxy().build()?, url })
        .context(outbox.clone())
        .span(|job| {
            let trace = job.meta().get("traceparent").and_then(|it| it.split('-').nth(1));
            tracing::warn_span!("job", customer = job.key(), trace)
        })
        .run_until(futures::future::join_all(jobs.iter().map(|id| queue.wait(*id))))
        .await?;

    println!("\nThe job as an operator sees it: {}\n", queue.wait(traced[0]).await?.masked().args);
    for (customer, arrivals) in arrivals.lock().unwrap().iter() {
        report(customer, arrivals)?;
    }
    let position = outbox.lock().unwrap().iter().position(|mail| *mail == "reset");
    let position = position.context("the password reset was not sent")? + 1;
    println!(
        "\nThe password reset was pushed after {NEWSLETTERS} newsletters, and was mail number {position}."
    );
    ensure!(position < 100, "the urgent mail waited for the backlog");
    Ok(())
}

fn report(customer: &str, arrivals: &[Arrival]) -> anyhow::Result<()> {
    let show = |it: &Arrival| {
        format!(
            "{} ({} at {:.1} s)",
            it.event,
            it.status.as_u16(),
            (it.at - arrivals[0].at).as_secs_f64()
        )
    };
    println!("{customer:10} {}", arrivals.iter().map(show).collect::<Vec<_>>().join(", "));
    let accepted = arrivals.iter().filter(|it| it.status.is_success()).map(|it| it.event);
    ensure!(accepted.eq(1..=EVENTS), "the events of {customer} came out of order");
    let has_its_trace =
        |it: &Arrival| it.trace.as_deref() == (it.event == 1).then_some(TRACEPARENT);
    ensure!(arrivals.iter().all(has_its_trace), "a trace id went astray");
    Ok(())
}
