use retry_queue::job;

#[job(retries = 3)]
fn misnamed() {}

#[job(retired = [cents])]
fn retired_without_quotes() {}

#[job(retired = ["cents"])]
fn retired_and_in_use(cents: u8) { let _ = cents; }

#[job(keep = [])]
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

#[job(rate = "10")]
fn rate_without_a_time() {}

#[job(rate = "0/s")]
fn never_starts() {}

#[job(derive = [Debug])]
fn derives_by_list() {}

#[job(derive(serde::Serialize))]
fn derives_twice() {}

#[job(on_dead = |_| 5)]
fn reports_with_no_job() {}

fn main() {
    // The type is still there to push.
    let _ = MisnamedJob::new();
}
