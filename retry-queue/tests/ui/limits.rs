use retry_queue::job;

#[job(priority = 40000)]
fn too_urgent() {}

#[job(priority = "high")]
fn priority_by_name() {}

#[job(priority = *level)]
fn priority_from_context(#[context] level: &i16) { let _ = level; }

#[job(concurrency = 0)]
fn never_runs() {}

#[job(concurrency = limit)]
fn limit_from_argument(limit: u32) { let _ = limit; }

#[job(ordered)]
fn order_without_key() {}

#[job(key = "a", unique = "b", ordered)]
fn ordered_and_unique() {}

#[job(key_rate = "5/s")]
fn pace_without_key() {}

#[job(key = "a", key_rate = "5")]
fn pace_without_a_time() {}

#[job(key = token)]
fn keyed_by_secret(#[secret] token: String) { let _ = token; }

#[job(tags = [format!("token:{token}")])]
fn tagged_with_secret(#[secret] token: String) { let _ = token; }

#[job(secret = token)]
fn secret_as_option(token: String) { let _ = token; }

#[job]
fn secret_context(#[secret] #[context] token: &String) { let _ = token; }

#[job]
fn flattened_secret(#[secret] #[serde(flatten)] login: std::collections::HashMap<String, String>) { let _ = login; }

#[job(handle = job)]
#[retry_core::retry(hedge = "1s")]
async fn hedged() -> bool { job.id().is_some() }

fn main() {}
