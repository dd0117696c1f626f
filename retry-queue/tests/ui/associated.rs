use retry_queue::job;

struct Mailer;

impl Mailer {
    #[job]
    fn send(to: String) {
        let _ = to;
    }
}

fn main() {
    Mailer::send(String::new());
}
