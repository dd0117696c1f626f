use retry_queue::job;

#[job]
fn borrowed(doc: &str) {
    let _ = doc;
}

#[job]
fn owned_context(#[context] pool: String) {
    let _ = pool;
}

#[job]
fn pattern((a, b): (u8, u8)) {
    let _ = a + b;
}

#[job]
fn generic<T>(value: T) {
    let _ = value;
}

#[job]
fn opaque(value: impl ToString) {
    let _ = value;
}

#[job]
fn borrowed_inside(doc: Option<&str>) {
    let _ = doc;
}

#[job]
fn unsized_context(#[context] log: &dyn ToString) {
    let _ = log;
}

#[job(key = "{host}")]
fn template(host: String) {
    let _ = host;
}

struct Mailer;

impl Mailer {
    #[job]
    fn send(&self) {}
}

#[job]
struct NoFunction;

fn main() {
    // Each function is still there to call.
    borrowed("a");
    owned_context(String::new());
    Mailer.send();
}
