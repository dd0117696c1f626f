//! Leaves a store with thousands of failures of a few causes, to try `retryctl` on.
//!
//! `cargo run -F full --example incident`, then follow docs/queue/retryctl.md.

mod shop;

use retry_queue::{Filter, Queue};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::current_exe()?.with_file_name("incident.db");
    shop::have_a_bad_night(&path).await?;
    for group in Queue::open(&path).await?.errors(Filter::all()).await? {
        println!("{:5} {} jobs: {}", group.count, group.kind, group.root_cause);
    }
    println!("\nTo handle it:\n\n  export RETRYCTL_DB={}\n  retryctl errors", path.display());
    Ok(())
}
