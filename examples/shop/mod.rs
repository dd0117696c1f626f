//! A shop's jobs, and a night in which the services behind them were down.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use retry_queue::{Filter, Queue, Worker, job};

pub struct Services {
    pub gateway_is_up: bool,
    pub mail_is_up: bool,
}

#[job(tries = 2, backoff = "fixed(5m)", handle = job, tags = [format!("order:{order}")])]
async fn charge(order: u64, cents: u64, #[context] services: &Services) -> anyhow::Result<String> {
    let gateway = format!("10.0.4.{}:8443", 11 + order % 3);
    job.log(format_args!("charging {cents} cents through {gateway}"));
    if !services.gateway_is_up {
        let refused = io::Error::from(ErrorKind::ConnectionRefused);
        return Err(refused)
            .context(format!("connecting to {gateway}"))
            .context(format!("charging order {order}"));
    }
    if order.is_multiple_of(53) {
        bail!("HTTP 402 Payment Required for order {order}");
    }
    Ok(format!("receipt-{order}"))
}

#[job(tries = 3, backoff = "fixed(5m)", tags = [format!("order:{order}")])]
async fn send_mail(
    order: u64,
    to: String,
    #[context] services: &Services,
) -> anyhow::Result<String> {
    if !services.mail_is_up {
        bail!("HTTP 503 Service Unavailable from https://mail.example/send/{order}");
    }
    Ok(format!("sent to {to}"))
}

#[job(tries = 1)]
async fn restock(feed: String) -> anyhow::Result<usize> {
    Ok(serde_json::from_str::<Vec<u64>>(&feed).context("reading the supplier's feed")?.len())
}

pub fn worker(queue: &Queue, services: Services) -> Worker {
    let worker = Worker::new(queue).register::<ChargeJob>().register::<SendMailJob>();
    worker.register::<RestockJob>().context(services).concurrency(200)
}

pub async fn take_orders(
    queue: &Queue,
    orders: std::ops::Range<u64>,
) -> Result<(), retry_queue::Error> {
    let feed =
        |order: u64| format!("[{order}, 12{}", if order.is_multiple_of(50) { "" } else { "]" });
    queue
        .push_all(orders.clone().map(|order| ChargeJob::new(order, 499 + order % 40 * 250)))
        .await?;
    queue
        .push_all(
            orders
                .clone()
                .map(|order| SendMailJob::new(order, format!("customer{order}@example.org"))),
        )
        .await?;
    queue.push_all(orders.step_by(10).map(|order| RestockJob::new(feed(order)))).await?;
    Ok(())
}

/// Empties the store at `path`, and plays the last nine hours into it, a quarter of an hour at a time.
pub async fn have_a_bad_night(path: &Path) -> Result<(), Box<dyn Error>> {
    const STEP: Duration = Duration::from_secs(900);
    let time = Arc::new(Mutex::new(SystemTime::now() - 36 * STEP));
    let clock = time.clone();
    let queue = Queue::options().clock(move || *clock.lock().unwrap()).open(path).await?;
    queue.cancel(Filter::all()).await?;
    queue.purge(Filter::all()).await?;
    for kind in queue.stats().await? {
        queue.resume(&kind.kind).await?;
    }
    for step in 0..36 {
        take_orders(&queue, step * 150..(step + 1) * 150).await?;
        let services = Services {
            gateway_is_up: !(7..30).contains(&step),
            mail_is_up: !(17..29).contains(&step),
        };
        worker(&queue, services).drain().await?;
        *time.lock().unwrap() += STEP;
    }
    Ok(())
}
