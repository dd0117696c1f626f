//! A stored backtrace, without the frames that are the same in every one.

/// The crates whose frames lie between the user's `?` and the capture of the backtrace.
const CAPTURING: &[&str] =
    &["std::", "core::", "alloc::", "anyhow::", "eyre::", "color_eyre::", "backtrace::", "__rust"];

/// From the user's innermost frame to the job's function.
#[must_use]
pub fn users_frames(backtrace: &str) -> String {
    let is_frame = |line: &&str| !line.trim_start().starts_with("at ");
    let is_capturing = |line: &str| {
        let name = line.trim_start_matches(|c: char| c.is_ascii_digit() || ": <".contains(c));
        let name = name.trim_start_matches("fn: \"").trim_start_matches('<');
        // `<E as anyhow::context::ext::StdError>::ext_context`
        let is_theirs = |path: &&str| {
            name.starts_with(path) || ["anyhow::", "eyre::"].contains(path) && name.contains(path)
        };
        CAPTURING.iter().any(is_theirs)
    };
    let lines: Vec<&str> = backtrace.lines().collect();
    let start = lines.iter().position(|line| is_frame(line) && !is_capturing(line)).unwrap_or(0);
    let is_ours = |line: &&str| is_frame(line) && line.contains("retry_queue::");
    let length = lines[start..].iter().position(is_ours).filter(|length| *length > 0);
    lines[start..length.map_or(lines.len(), |length| start + length)].join("\n")
}
