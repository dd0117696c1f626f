//! Counts and lag, in Prometheus's text format.

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;

use super::App;
use super::parameters::Parameters;
use super::problem::Result;
use crate::{KindStats, LongestWaits};

pub(super) fn routes() -> Router<App> {
    Router::new().route("/metrics", get(metrics))
}

async fn metrics(State(app): State<App>, parameters: Parameters) -> Result<impl IntoResponse> {
    parameters.check(&[])?;
    let stats = app.counts.stats().await?;
    let by_kind = |value: fn(&KindStats) -> String| {
        stats.value.iter().map(move |kind| format!("{{{}}} {}", label(kind), value(kind)))
    };
    let by_state = stats.value.iter().flat_map(|kind| {
        let sample =
            move |state| format!("{{{},state=\"{state}\"}} {}", label(kind), kind.count(state));
        crate::State::ALL.iter().copied().map(sample)
    });
    let by_reason = stats.value.iter().flat_map(|kind| {
        let LongestWaits { key, rate, limit, decoder } = kind.waits;
        [("key", key), ("rate", rate), ("limit", limit), ("decoder", decoder)].map(
            |(reason, age)| {
                format!("{{{},reason=\"{reason}\"}} {}", label(kind), age.as_secs_f64())
            },
        )
    });
    let age = stats.age.elapsed().as_secs_f64();
    let gauges = [
        gauge("jobs", "Jobs in the store.", by_state),
        gauge(
            "lag_seconds",
            "The age of the oldest due job that is neither paused nor waiting for its key or its rate.",
            by_kind(|kind| kind.lag.as_secs_f64().to_string()),
        ),
        gauge(
            "runtime_seconds",
            "For how long the oldest running job has been in its try.",
            by_kind(|kind| kind.runtime.as_secs_f64().to_string()),
        ),
        gauge(
            "wait_seconds",
            "The age of the oldest job that waits for a key, a rate, a limit or a worker that can decode it.",
            by_reason,
        ),
        gauge(
            "unattended_schedules",
            "Schedules that no worker has.",
            by_kind(|kind| kind.schedules.iter().filter(|it| !it.has_worker).count().to_string()),
        ),
        gauge(
            "paused",
            "1 if the kind is paused.",
            by_kind(|kind| u8::from(kind.paused).to_string()),
        ),
        gauge(
            "lapsed_jobs",
            "Running jobs whose leases have lapsed.",
            by_kind(|kind| kind.lapsed.to_string()),
        ),
        gauge(
            "counts_age_seconds",
            "How long ago these figures were counted.",
            [format!(" {age}")].into_iter(),
        ),
    ];
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], gauges.concat()))
}

fn gauge(name: &str, help: &str, samples: impl Iterator<Item = String>) -> String {
    let name = format!("retry_queue_{name}");
    let header = format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    samples.fold(header, |text, sample| text + &name + &sample + "\n")
}

fn label(stats: &KindStats) -> String {
    let kind = stats.kind.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("kind=\"{kind}\"")
}
