use retry_queue::job;

#[job(retries = 3)]
fn misnamed() {}

#[job(deadline = "1h")]
fn only_for_retry() {}

#[job(tries = forever, backoff = "exp(1s)")]
fn unbounded() {}

#[job(timeout = "1s")]
fn blocking() {}

#[job(name = "")]
fn nameless() {}

#[job(key = "a", key = "b")]
fn twice() {}

#[job(tags = order)]
fn no_list(order: u8) {
    let _ = order;
}

#[job(key = pool)]
fn keyed_by_context(#[context] pool: &String) {
    let _ = pool;
}

#[job(on = [Timeout])]
fn nothing_to_filter() {}

fn main() {
    // The type is still there to push.
    let _ = MisnamedJob::new();
}
