//! A transaction that is run again, from its start, when another writer gets in its way.
//!
//! Run it with `cargo run -F full --example transaction`. It uses a temporary SQLite file; with sqlx or
//! tokio-postgres, the same `on = [Contention]` covers serialization failures and deadlocks.

use std::path::Path;
use std::sync::Barrier;
use std::thread;

use retry_core::{Classify, retry};
use rusqlite::Connection;

const TELLERS: u32 = 8;
const WITHDRAWALS_EACH: u32 = 15;
const OPENING_BALANCE: u32 = 100;

#[derive(Debug, thiserror::Error, Classify)]
enum BankError {
    /// Has no class, so it is never retried.
    #[error("the account is empty")]
    Empty,
    /// Has the class `Contention` when SQLite says busy or locked.
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

struct Teller<'a> {
    connection: Connection,
    first_read: Option<&'a Barrier>,
    paid: u32,
    refused: u32,
    retries: u32,
}

impl Teller<'_> {
    /// The whole transaction is retried, because the balance that it read is out of date. A failed
    /// attempt rolls back when `transaction` is dropped.
    #[retry(
        deadline = "1m",
        backoff = "exp(1ms, max = 100ms, jitter = full)",
        on = [Contention],
        on_retry = |_| self.retries += 1,
    )]
    fn withdraw_one_coin(&mut self) -> Result<(), BankError> {
        let transaction = self.connection.transaction()?;
        let balance = read_balance(&transaction)?;
        // So that every run has conflicts to show, all tellers read before any of them writes.
        self.first_read.take().map(Barrier::wait);

        let balance = balance.checked_sub(1).ok_or(BankError::Empty)?;
        transaction.execute("UPDATE account SET balance = ?", [balance])?;
        Ok(transaction.commit()?)
    }

    fn work(mut self) -> Result<Self, BankError> {
        for _ in 0..WITHDRAWALS_EACH {
            match self.withdraw_one_coin() {
                Ok(()) => self.paid += 1,
                Err(BankError::Empty) => self.refused += 1,
                Err(error) => return Err(error),
            }
        }
        Ok(self)
    }
}

fn read_balance(connection: &Connection) -> rusqlite::Result<u32> {
    connection.query_row("SELECT balance FROM account", [], |row| row.get(0))
}

fn open_teller<'a>(path: &Path, first_read: &'a Barrier) -> rusqlite::Result<Teller<'a>> {
    let connection = Connection::open(path)?;
    Ok(Teller { connection, first_read: Some(first_read), paid: 0, refused: 0, retries: 0 })
}

fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("bank.db");
    let bank = Connection::open(&path)?;
    bank.pragma_update(None, "journal_mode", "wal")?;
    bank.execute("CREATE TABLE account AS SELECT ? AS balance", [OPENING_BALANCE])?;
    println!(
        "{TELLERS} tellers each try {WITHDRAWALS_EACH} times to take a coin from an account of {OPENING_BALANCE}.\n"
    );

    let first_read = Barrier::new(TELLERS as usize);
    let tellers: Vec<_> =
        (0..TELLERS).map(|_| open_teller(&path, &first_read)).collect::<Result<_, _>>()?;
    let tellers: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> =
            tellers.into_iter().map(|teller| scope.spawn(|| teller.work())).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<_, _>>()
    })?;

    println!("teller  paid  refused  retries");
    for (number, Teller { paid, refused, retries, .. }) in (1..).zip(&tellers) {
        println!("{number:>6}  {paid:>4}  {refused:>7}  {retries:>7}");
    }
    let paid: u32 = tellers.iter().map(|teller| teller.paid).sum();
    let retries: u32 = tellers.iter().map(|teller| teller.retries).sum();
    let balance = read_balance(&bank)?;
    println!("\n{paid} coins were paid and {balance} are left, after {retries} retried conflicts.");

    assert_eq!((paid, balance), (OPENING_BALANCE, 0), "no coin is lost or paid twice");
    assert!(retries >= TELLERS - 1, "only one teller can win the first round");
    Ok(())
}
