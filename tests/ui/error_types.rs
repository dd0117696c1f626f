use retry_core::retry;

#[derive(Debug, thiserror::Error)]
enum Plain {
    #[error("timeout")]
    Timeout,
}

#[retry(on = [Timeout, Io], except = [Connect])] //~
fn class_without_classify() -> Result<(), Plain> { Ok(()) }

#[retry(on = [Timeout])] //~
async fn class_on_a_string() -> Result<(), String> { Ok(()) }

#[retry(on = [Plain::Timeout])] //~
fn pattern_out_of_reach() -> Result<(), String> { Ok(()) }

#[retry(timeout = "1s")] //~
async fn cannot_abort() -> Result<(), Plain> { Ok(()) }

#[retry(on = [Timeout], when = |_| true, fallback = |_| None)] //~
fn filter_on_an_option() -> Option<u8> { None }

#[retry(timeout = "1s", before_retry = |_| Ok(()))] //~
async fn timeout_on_a_bool() -> bool { false }

fn main() {}
