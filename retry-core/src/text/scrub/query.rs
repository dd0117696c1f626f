//! Finds the values in the query and the fragment of a URL or a path.

use super::Secrets;
use super::words::starts_with_parameter;

/// The length from which text may be a token. An anchor or a parameter's name has shorter words,
/// and few digits.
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
///
/// An `&name=` counts too: it continues a query that was split by a space or a quote in a value.
fn query_start(word: &str) -> Option<usize> {
    let path_start = word.find('/').unwrap_or(word.len());
    let password_end = word.rfind('@').unwrap_or(0);
    let starts_query = |(at, mark): &(usize, &str)| {
        *mark != "&" && *at > path_start.max(password_end) || starts_with_parameter(&word[at + 1..])
    };
    word.match_indices(['?', '#', '&']).find(starts_query).map(|(at, _)| at)
}

fn looks_like_token(text: &str) -> bool {
    let words = text.split(['-', '_', '/']);
    words.map(str::len).any(|length| length >= SHORTEST_TOKEN)
        || text.len() >= SHORTEST_TOKEN && text.bytes().filter(u8::is_ascii_digit).count() > 3
}

/// Finds all but the scheme of a percent-encoded URL that has a user or a query.
pub(super) fn find_in_encoded_url(word: &str, start: usize, secrets: &mut Secrets) {
    let Some((scheme, rest)) = word.split_once("%3A%2F%2F") else { return };
    if rest.contains("%40") || rest.contains("%3F") {
        secrets.add(start + scheme.len()..start + word.len());
    }
}
