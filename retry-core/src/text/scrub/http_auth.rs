//! Finds what follows `Bearer` or `Basic`.

use super::prose::is_prose;
use super::words::count_leading;
use super::{Secrets, value};

pub(super) fn find(text: &str, secrets: &mut Secrets) {
    let mut at = 0;
    while at < text.len() {
        let Some(length) = scheme_length(text, at).filter(|_| starts_word(&text.as_bytes()[..at]))
        else {
            at += 1;
            continue;
        };
        let is_basic = text.as_bytes()[at + 1].eq_ignore_ascii_case(&b'a');
        at += length;
        // `Bearer Bearer token` is a common mistake.
        if scheme_length(text, at).is_some() {
            continue;
        }
        let token = value::quoted_or_word(text, at);
        let word = &text[token.clone()];
        at = token.end;
        // A challenge has parameters in place of a token: `Bearer realm="shop"`.
        let is_challenge = word.split_once('=').is_some_and(|(name, _)| is_prose(name));
        if !(is_challenge || is_prose(word) || is_basic && is_plain_word(word)) {
            secrets.add(token);
        }
    }
}

/// The length of the `Bearer` or `Basic` at `at`, with the spaces after it.
pub(super) fn scheme_length(text: &str, at: usize) -> Option<usize> {
    let scheme = ["bearer", "basic"].into_iter().find(|scheme| {
        let found = text.as_bytes().get(at..at + scheme.len());
        found.is_some_and(|found| found.eq_ignore_ascii_case(scheme.as_bytes()))
    })?;
    let rest = &text[at + scheme.len()..];
    let gap = if rest.starts_with("%20") {
        "%20".len()
    } else {
        count_leading(rest, |byte| byte.is_ascii_whitespace())
    };
    (gap > 0).then_some(scheme.len() + gap)
}

fn starts_word(before: &[u8]) -> bool {
    match before {
        // An escape such as `\n` or `%20` ends in a letter or a digit.
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// "Basic" is also an adjective. The base64 of a user and password has capitals or digits inside.
fn is_plain_word(word: &str) -> bool {
    word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || byte == b'-')
}
