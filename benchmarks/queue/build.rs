//! Writes 199 kinds of job, for a worker that knows many.

use std::fmt::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut code, mut registrations) = (String::new(), String::new());
    for number in 1..200 {
        writeln!(
            code,
            "#[retry_queue::job] async fn kind{number}(number: usize) {{ std::hint::black_box(number); }}"
        )?;
        write!(registrations, ".register::<Kind{number}Job>()")?;
    }
    writeln!(code, "fn with_many_kinds(worker: Worker) -> Worker {{ worker{registrations} }}")?;
    Ok(std::fs::write(format!("{}/kinds.rs", std::env::var("OUT_DIR")?), code)?)
}
