//! Finds the user and password of a URL or a connection string.
//!
//! A URL in an error is often one that did not parse, because its password has an unescaped `@`,
//! `/`, `#`, `?` or space. So the longest possible password is assumed.

use super::Secrets;
use super::words::{self, count_leading};

const MOST_SPACES_IN_PASSWORD: usize = 3;

pub(super) fn find_in_urls(text: &str, secrets: &mut Secrets) {
    // Some JSON encoders escape slashes.
    for separator in ["://", r":\/\/"] {
        let mut pieces = text.split(separator);
        let mut before = pieces.next().unwrap_or_default();
        let mut start = before.len() + separator.len();
        for piece in pieces {
            let is_web = ["http", "https", "ws", "wss"].iter().any(|web| before.ends_with(web));
            secrets.add(start..start + credentials_length(piece, is_web));
            (before, start) = (piece, start + piece.len() + separator.len());
        }
    }
}

/// How many bytes of the text after `://` are a user and password.
fn credentials_length(text: &str, is_web: bool) -> usize {
    let url = words::first(text);
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.contains('@') {
        return last_at_sign(url).unwrap_or(0);
    }
    let Some((name, after_colon)) = authority.split_once(':') else { return 0 };
    if name.starts_with('[') {
        return 0;
    }
    let has_port = starts_with_port(after_colon);
    if let Some((before_at_sign, _)) = url.split_once('@') {
        let is_in_path_or_query = url[authority.len()..].starts_with('/')
            || before_at_sign.split_once('?').is_some_and(|(_, query)| query.contains('='))
            || name.contains('.')
            || name == "localhost";
        let is_host = has_port && is_web && is_in_path_or_query;
        return if is_host { 0 } else { last_at_sign(url).unwrap_or(0) };
    }
    // A drive letter in a `file` URL, `sqlite://:memory:` and `http://host: refused` have no password.
    if has_port || name.len() == 1 && after_colon.starts_with('\\') || url.starts_with(":memory:") {
        return 0;
    }
    if words::trim(after_colon).is_empty() {
        return 0;
    }
    // The password has spaces, or the text was cut off before the host.
    let mut end = url.len();
    for _ in 0..MOST_SPACES_IN_PASSWORD {
        let Some(word) = text[end..].strip_prefix(' ').map(words::first) else { break };
        if let Some(at_sign) = last_at_sign(word) {
            return end + 1 + at_sign;
        }
        end += 1 + word.len();
    }
    words::trim(url).len()
}

/// The last `@` that is not in a query which follows a host and a path.
fn last_at_sign(url: &str) -> Option<usize> {
    let (mut last, mut is_in_path) = (None, false);
    for (at, byte) in url.bytes().enumerate() {
        match byte {
            b'@' => (last, is_in_path) = (Some(at), false),
            b'/' => is_in_path = last.is_some(),
            b'?' if is_in_path && words::starts_with_parameter(&url[at + 1..]) => break,
            _ => {}
        }
    }
    last
}

pub(super) fn starts_with_port(text: &str) -> bool {
    let digits = count_leading(text, |byte| byte.is_ascii_digit());
    (1..=5).contains(&digits) && !text[digits..].starts_with(char::is_alphanumeric)
}

/// Finds `user:password@host:5432`, `…@host/database` and `…@tcp(host)`. A host with nothing after it
/// is left alone, as in `mailto:ann@example.com`.
pub(super) fn find_without_scheme(word: &str, start: usize, secrets: &mut Secrets) {
    let Some((before, address)) = word.rsplit_once('@') else { return };
    let Some((user, _)) = before.split_once(':') else { return };
    let host =
        count_leading(address, |byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let after_host = &address[host..];
    let is_server = after_host.starts_with(['/', '('])
        || after_host.strip_prefix(':').is_some_and(starts_with_port);
    if is_server && !before.contains("://") && !before.contains(r":\/\/") {
        let user_start = user.rfind(['"', '\'', '`', '(', '=']).map_or(0, |at| at + 1);
        secrets.add(start + user_start..start + before.len());
    }
}
