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

#[derive(Debug, thiserror::Error, retry_core::Classify)]
enum Classless {
    #[error("busy")]
    Busy,
}

#[retry(on = [Transient])] //~
fn filter_that_could_never_match() -> Result<(), Classless> { Ok(()) }

#[retry(on = [Transient], classify = |_| retry_core::Class::Unavailable)]
fn a_hook_can_bring_the_class() -> Result<(), Classless> { Ok(()) }

#[retry(label = Vec::<u8>::new())] //~
fn label_that_cannot_be_shown() -> Result<(), Plain> { Ok(()) }

fn main() {}
