//! Fills a store with a night's failures, runs a worker, and serves the dashboard until Ctrl-C.
//!
//! `cargo run -F full --example dashboard`

mod shop;

use std::future::pending;

use retry_queue::{Dashboard, DashboardUser, Queue};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("shop.db");
    println!("Playing a bad night into a new store…");
    shop::have_a_bad_night(&path).await?;

    let queue = Queue::open(&path).await?;
    let worker = shop::worker(&queue, shop::Services { gateway_is_up: true, mail_is_up: true });
    // The jobs are made up and the port is on loopback, so everyone may change them. admin.rs has a login.
    let dashboard = Dashboard::new(&queue, |_| Some(DashboardUser::operator("you")));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("The services are back. Relaunch what died of a refused connection, and it succeeds.");
    println!("Relaunch `restock` evenly over a minute, and watch the figures as it dies again.");
    println!("http://{}/", listener.local_addr()?);

    tokio::select! {
        ended = axum::serve(listener, dashboard.into_router()) => ended?,
        ended = worker.run_until(pending::<()>()) => ended?,
        ended = tokio::signal::ctrl_c() => ended?,
    }
    Ok(())
}
