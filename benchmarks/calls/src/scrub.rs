//! Scrubs text that is made to be slow. In linear time, ten times the text takes ten times as long.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use retry_core::__private::scrub;

/// How each text starts, and what is then repeated.
const SHAPES: &[(&str, &str)] = &[
    ("", "connection reset by peer "),
    ("", "://"),
    ("", "a://b:c "),
    ("a://", "@/?"),
    ("", "?a"),
    ("/", "?a=b&#"),
    ("", ":"),
    ("", "a="),
    ("", "token="),
    ("", "token: no "),
    ("", "cookie: no "),
    ("", "token=\""),
    ("", "token=[("),
    ("token=", "Some("),
    ("token=[", "\\"),
    ("token=", ")"),
    ("", "Bearer "),
    ("", "basic%20"),
    ("", "/bot1"),
];

pub fn report() -> Result<()> {
    println!("\n| Text to scrub | 100 kB | 1 MB | Ratio |\n|---|---|---|---|");
    for (start, repeated) in SHAPES {
        let [small, large] = [100_000, 1_000_000]
            .map(|size| fastest(&format!("{start}{}", repeated.repeat(size / repeated.len()))));
        let ratio = large.as_secs_f64() / small.as_secs_f64();
        println!("| `{start}{repeated}{repeated}…` | {small:.1?} | {large:.1?} | {ratio:.1} |");
    }
    Ok(())
}

fn fastest(text: &str) -> Duration {
    let once = |_| {
        let start = Instant::now();
        black_box(scrub(black_box(text)));
        start.elapsed()
    };
    (0..5).map(once).min().unwrap_or_default()
}
