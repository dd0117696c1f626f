//! A job's arguments, to JSON and back. No message here holds a value, as any may be a secret.

use serde_json::error::Category;

use crate::Job;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, ignored, invalid, lossless, lossy_some};

/// Refuses a job that a worker would not run, or would run with other values.
pub(crate) fn encode<J: Job>(job: &J, max_bytes: usize) -> Result<Json> {
    let (json, somes) = Json::encode_counting_lossy_somes(job)?;
    json.check_size(max_bytes)?;
    json.check_depth()?;
    let decoded = decode::<J>(json.as_str())?;
    // `Some(None)` is accepted if the type's own `Deserialize` restores it.
    if somes > 0 && lossless::somes_written_as_null(&decoded).map_err(invalid)? < somes {
        return Err(lossy_some());
    }
    Ok(json)
}

/// Whether the arguments decode. This runs on the store's thread, so it catches a panic in the
/// user's `Deserialize`.
pub(crate) fn decodes<J: Job>(stored: &str) -> bool {
    std::panic::catch_unwind(|| decode::<J>(stored).is_ok()).unwrap_or(false)
}

/// Fails if the job's type would ignore a part of `stored`.
pub(crate) fn decode<J: Job>(stored: &str) -> Result<J> {
    let problem = match serde_json::from_str::<J>(stored) {
        Ok(job) => match ignored::find(stored, &job, J::__RETIRED) {
            None => return Ok(job),
            Some(path) => format!(
                "this worker would ignore `{path}`; if that was dropped on purpose, list it in `retired`"
            ),
        },
        Err(error) if error.classify() == Category::Data => mismatch::<J>(stored),
        Err(_) => "they are not valid JSON, or are nested too deep".to_owned(),
    };
    Err(Error::new(ErrorKind::InvalidJob, format!("the arguments do not decode: {problem}")))
}

/// Says where `stored` does not fit, and what was expected there.
fn mismatch<J: Job>(stored: &str) -> String {
    let mut reader = serde_json::Deserializer::from_str(stored);
    let Err(error) = serde_path_to_error::deserialize::<_, J>(&mut reader) else {
        return "the job's type refuses them".to_owned();
    };
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    // Only serde's own messages are known to put the value before ", expected", or to leave it out.
    // Any other message might quote a secret, so it is replaced.
    let starts_with = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
    let problem = match message.rfind(", expected ") {
        Some(comma)
            if starts_with(&["invalid type:", "invalid value:", "invalid length", "unknown "]) =>
        {
            &message[comma + ", ".len()..]
        }
        _ if starts_with(&["missing field `", "duplicate field `"]) => message,
        _ => "its type refuses the value",
    };
    match error.path().iter().next() {
        Some(_) => format!("`{}`: {problem}", error.path()),
        None => problem.to_owned(),
    }
}
