//! Pairs of a function that is not safe to repeat, and its mended twin. `explore` must catch each wrong one,
//! and pass each mended one.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use retry_core::{Policy, Profile, RetryLayer, RetryMiddleware, retry, test};
use rusqlite::Connection;
use tokio::task::yield_now;
use tower::{Layer, ServiceExt};

use crate::support::{block_on, panic_of, secs, serve};

/// Runs both twins, and returns the message for the wrong one.
#[track_caller]
fn caught(scenario: impl AsyncFn(bool)) -> String {
    let explored = block_on(test::explore_async(async || scenario(true).await));
    assert!(explored.runs() > 1);
    let message = panic_of(|| block_on(test::explore_async(async || scenario(false).await)));
    assert!(message.starts_with("a retry is not safe"), "{message}");
    message
}

#[test]
fn an_append() {
    #[retry]
    fn save(path: &Path, is_mended: bool) -> io::Result<()> {
        let mut file =
            std::fs::File::options().create(true).write(true).append(!is_mended).open(path)?;
        file.write_all(b"line\n")
    }
    let scenario = |is_mended| {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        save(&path, is_mended).unwrap();
        assert_eq!(std::fs::read_to_string(path).unwrap().lines().count(), 1, "lines in the log");
    };
    assert_eq!(test::explore(|| scenario(true)).runs(), 2);
    assert_eq!(
        panic_of(|| test::explore(|| scenario(false))),
        "a retry is not safe: the scenario passes undisturbed, and fails with the answer of \
         `integration::testing::twins::save` lost after its first attempt:

assertion `left == right` failed: lines in the log
  left: 2
 right: 1

That attempt had done its work, and the retry did it again. What usually cures this:
- Send an idempotency key that is made outside the retried function, so that every attempt has the same.
- Write so that a repeat changes nothing: an upsert or a unique constraint, and not an append.
- Or retry only what was never sent, with `on = [Connect]`."
    );
}

#[derive(Default)]
struct Bank(Mutex<(u32, HashSet<String>)>);

impl Bank {
    fn charge(&self, key: Option<&str>) {
        let (charges, keys) = &mut *self.0.lock().unwrap();
        *charges += u32::from(key.is_none_or(|key| keys.insert(key.to_owned())));
    }

    async fn charge_slowly(&self, has_key: bool) -> io::Result<()> {
        self.charge(has_key.then_some("order 1"));
        yield_now().await;
        Ok(())
    }

    #[track_caller]
    fn assert_charged_once(&self) {
        let charges = self.0.lock().unwrap().0;
        assert_eq!(charges, 1, "charges");
    }
}

#[test]
fn a_charge_with_and_without_a_key_in_every_way_to_retry() {
    static PROFILE: Profile = Profile::new();

    #[retry(on = [Timeout])]
    async fn plain(bank: &Bank, has_key: bool) -> io::Result<()> {
        bank.charge_slowly(has_key).await
    }
    #[retry(profile = PROFILE, hedge = "1h", until = |()| true, label = "charge")]
    async fn elaborate(bank: &Bank, has_key: bool) -> io::Result<()> {
        bank.charge_slowly(has_key).await
    }
    #[retry(catch_panics)]
    fn restoring(bank: &Bank, key: Option<String>) {
        bank.charge(key.map(String::into_boxed_str).as_deref());
    }
    for way in 0..7 {
        let message = caught(async |has_key| {
            let (bank, key) = (&Bank::default(), has_key.then_some("key"));
            match way {
                0 => plain(bank, has_key).await,
                1 => elaborate(bank, has_key).await,
                2 => Ok(()).map(|()| restoring(bank, key.map(String::from))),
                3 => PROFILE.retry(|| Ok(()).map(|()| bank.charge(key))).run(),
                4 => Policy::new().retry_async(|| bank.charge_slowly(has_key)).await,
                5 => {
                    PROFILE
                        .retry_async_with(&mut (), async |()| bank.charge_slowly(has_key).await)
                        .run()
                        .await
                }
                _ => {
                    RetryLayer::new(&PROFILE)
                        .layer(tower::service_fn(|it| bank.charge_slowly(it)))
                        .oneshot(has_key)
                        .await
                }
            }
            .unwrap();
            bank.assert_charged_once();
        });
        assert!(
            message.contains("lost after its first attempt") && message.contains("left: 2"),
            "{message}"
        );
    }
}

/// The first write is checked for, so only a cut between the two leaves the second undone.
async fn transfer(ledger: &Mutex<Vec<&str>>, is_mended: bool) -> io::Result<()> {
    for entry in ["debit", "credit"] {
        yield_now().await;
        let mut ledger = ledger.lock().unwrap();
        match (ledger.contains(&entry), is_mended) {
            (false, _) => ledger.push(entry),
            (true, false) => break,
            (true, true) => {}
        }
    }
    Ok(())
}

#[test]
fn two_writes_with_an_await_between_them() {
    #[retry(timeout = "1h")]
    async fn by_attribute(ledger: &Mutex<Vec<&str>>, is_mended: bool) -> io::Result<()> {
        transfer(ledger, is_mended).await
    }
    #[retry(timeout = "1h", hedge = "1h")]
    async fn hedged(ledger: &Mutex<Vec<&str>>, is_mended: bool) -> io::Result<()> {
        transfer(ledger, is_mended).await
    }
    let profile = Arc::new(Profile::new().timeout(secs(3600)));
    for way in 0..5 {
        let message = caught(async |is_mended| {
            let ledger = &Mutex::default();
            match way {
                0 => by_attribute(ledger, is_mended).await,
                1 => hedged(ledger, is_mended).await,
                2 => profile.retry_async(|| transfer(ledger, is_mended)).await,
                3 => {
                    profile
                        .retry_async_with(&mut (), async |()| transfer(ledger, is_mended).await)
                        .run()
                        .await
                }
                _ => {
                    RetryLayer::new(profile.clone())
                        .layer(tower::service_fn(|it| transfer(ledger, it)))
                        .oneshot(is_mended)
                        .await
                }
            }
            .unwrap();
            assert_eq!(*ledger.lock().unwrap(), ["debit", "credit"]);
        });
        assert!(
            message.contains(
                "cut by its timeout in its first attempt, the second time that it waited"
            ),
            "{message}"
        );
        assert!(message.contains("one transaction"));
    }
}

#[test]
fn a_real_sqlite_transaction() {
    #[retry(on = [Transient])]
    fn order(db: &mut Connection, is_mended: bool) -> rusqlite::Result<()> {
        let transaction = db.transaction()?;
        let is_new = transaction.execute("INSERT OR IGNORE INTO orders VALUES (1)", [])? == 1;
        if is_new || !is_mended {
            transaction.execute("UPDATE stock SET count = count - 1", [])?;
        }
        transaction.commit()
    }
    let message = caught(async |is_mended| {
        let directory = tempfile::tempdir().unwrap();
        let mut db = Connection::open(directory.path().join("shop.db")).unwrap();
        db.execute_batch(
            "CREATE TABLE orders (id PRIMARY KEY); CREATE TABLE stock AS SELECT 10 AS count",
        )
        .unwrap();
        order(&mut db, is_mended).unwrap();
        assert_eq!(db.query_row("SELECT count FROM stock", [], |row| row.get(0)), Ok(9));
    });
    assert!(message.contains("::order` lost") && message.contains("Ok(8)"), "{message}");
}

/// A bank that honours `Idempotency-Key`, or ignores it.
async fn bank_over_http(honours_keys: bool) -> (Arc<Bank>, String) {
    let bank = Arc::new(Bank::default());
    let served = bank.clone();
    let charge = async move |headers: HeaderMap| {
        served.charge(
            headers
                .get("idempotency-key")
                .filter(|_| honours_keys)
                .map(|key| key.to_str().unwrap()),
        );
    };
    (bank, serve(axum::Router::new().fallback(charge)).await)
}

fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

#[test]
fn a_real_post_under_the_attribute() {
    #[retry(on = [Transient], timeout = "1h")]
    async fn pay(url: &str, key: Option<&str>) -> anyhow::Result<()> {
        let request = key
            .iter()
            .fold(client().build()?.post(url), |it, key| it.header("idempotency-key", *key));
        request.send().await?.error_for_status()?;
        Ok(())
    }
    let message = caught(async |has_key| {
        let (bank, url) = bank_over_http(true).await;
        pay(&url, has_key.then_some("order 1")).await.unwrap();
        bank.assert_charged_once();
    });
    assert!(message.contains("::pay`") && message.contains("left: 2"), "{message}");
}

#[test]
fn a_real_post_through_the_middleware_whose_server_ignores_its_key() {
    let post = async |honours_keys, has_key| {
        let (bank, url) = bank_over_http(honours_keys).await;
        let retry = RetryMiddleware::new(Profile::new().name("bank"));
        let request = retry.client(client(), reqwest::redirect::Policy::none()).unwrap().post(url);
        let request = if has_key { request.header("idempotency-key", "order 1") } else { request };
        request.send().await.unwrap();
        bank.assert_charged_once();
    };
    let message = caught(async |honours_keys| post(honours_keys, true).await);
    assert!(message.contains("the answer of `bank` lost"), "{message}");

    let message = panic_of(|| block_on(test::explore_async(async || post(true, false).await)));
    assert!(
        message.ends_with("`bank`: its request is not idempotent, so it is not sent again"),
        "{message}"
    );
}
