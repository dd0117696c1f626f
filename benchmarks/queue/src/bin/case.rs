//! Runs one case at one location, and prints its time in seconds.

#[path = "../cases.rs"]
mod cases;

use anyhow::{Context, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let (name, location) =
        std::env::args().nth(1).zip(std::env::args().nth(2)).context("case NAME LOCATION")?;
    println!("{}", cases::run(&name, &location).await?.as_secs_f64());
    Ok(())
}
