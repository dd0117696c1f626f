//! `test::explore` catches a payment that can be charged twice, and passes it once it has an idempotency key.
//!
//! Run it with `cargo run -F full --example double_charge`. It starts its own bank on loopback.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::HeaderMap;
use futures::FutureExt;
use retry_core::{retry, test};
use tokio::net::TcpListener;

#[retry(tries = 3, on = [Transient])]
async fn pay(bank: &str, cents: u32, idempotency_key: Option<&str>) -> reqwest::Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let mut request = client.post(bank).body(cents.to_string());
    if let Some(key) = idempotency_key {
        request = request.header("Idempotency-Key", key);
    }
    request.send().await?.error_for_status().map(drop)
}

/// An ordinary test, which passes with or without the key.
async fn a_payment_is_charged_once(idempotency_key: Option<&str>) {
    let (account, bank) = open_bank(100).await;
    pay(&bank, 30, idempotency_key).await.unwrap();
    let balance = account.lock().unwrap().balance;
    assert_eq!(balance, 70, "the balance after paying 30 of 100");
}

#[tokio::main]
async fn main() {
    println!("Without an idempotency key:\n");
    // In a test, the panic is the failure. Here it is caught, so that the example can go on.
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| ()));
    let exploring = test::explore_async(async || a_payment_is_charged_once(None).await);
    let caught = AssertUnwindSafe(exploring).catch_unwind().await;
    std::panic::set_hook(usual_hook);
    let why = caught.expect_err("the double charge is caught").downcast::<String>().unwrap();
    assert!(why.contains("left: 40"), "{why}");
    println!("{why}");

    println!("\nWith one:\n");
    let explored = test::explore_async(async || a_payment_is_charged_once(Some("order-17")).await);
    println!("{}", explored.await);
}

struct Account {
    balance: u32,
    keys_seen: HashSet<Vec<u8>>,
}

/// Returns the account, and the bank's URL.
async fn open_bank(balance: u32) -> (Arc<Mutex<Account>>, String) {
    let account = Arc::new(Mutex::new(Account { balance, keys_seen: HashSet::new() }));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let bank = axum::Router::new().fallback(charge).with_state(account.clone());
    tokio::spawn(axum::serve(listener, bank).into_future());
    (account, url)
}

async fn charge(State(account): State<Arc<Mutex<Account>>>, headers: HeaderMap, cents: String) {
    let mut account = account.lock().unwrap();
    let key = headers.get("Idempotency-Key");
    if key.is_none_or(|key| account.keys_seen.insert(key.as_bytes().to_vec())) {
        account.balance -= cents.parse::<u32>().unwrap();
    }
}
