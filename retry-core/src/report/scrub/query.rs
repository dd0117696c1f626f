//! Finds the values in the query and the fragment of a URL or a path.

use super::Secrets;
use super::words::starts_with_parameter;

/// An anchor or a parameter's name has no word of this length, and few digits.
const SHORTEST_TOKEN: usize = 16;

pub(super) fn find(word: &str, start: usize, secrets: &mut Secrets) {
    let Some(mut at) = query_start(word) else { return };
    let (mut is_fragment, mut follows_value) = (false, false);
    for part in word[at + 1..].split(['&', '#']) {
        is_fragment |= word.as_bytes()[at] == b'#';
        let shown = match part.split_once('=') {
            // The `=` is the padding of base64.
            Some((name, "" | "=")) if looks_like_token(name) => 0,
            Some((name, _)) => name.len() + 1,
            None if is_fragment && !looks_like_token(part) => part.len(),
            None => 0,
        };
        // A `#` in a value that was not escaped starts no fragment.
        let continues_value = follows_value && word.as_bytes()[at] == b'#';
        let from = if continues_value && !part.contains('=') { at } else { at + 1 + shown };
        at += 1 + part.len();
        follows_value = from < at;
        secrets.add(start + from..start + at);
    }
}

/// The first `?` or `#` that is followed by `name=`, or that follows a path and is not in a password.
fn query_start(word: &str) -> Option<usize> {
    let path_start = word.find('/').unwrap_or(word.len());
    let password_end = word.rfind('@').unwrap_or(0);
    word.match_indices(['?', '#'])
        .map(|(at, _)| at)
        .find(|at| *at > path_start.max(password_end) || starts_with_parameter(&word[at + 1..]))
}

fn looks_like_token(text: &str) -> bool {
    let words = text.split(['-', '_', '/']);
    words.map(str::len).any(|length| length >= SHORTEST_TOKEN)
        || text.len() >= SHORTEST_TOKEN && text.bytes().filter(u8::is_ascii_digit).count() > 3
}
