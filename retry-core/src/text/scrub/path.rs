//! Finds the keys that webhooks and some APIs have in a URL's path.

use super::Secrets;
use super::credentials::starts_with_port;
use super::words::count_leading;

const SHORTEST_KEY: usize = 20;

/// Finds each long, random part of a URL's path. A hash looks the same as a key, and so is masked
/// too.
pub(super) fn find_keys(word: &str, start: usize, secrets: &mut Secrets) {
    let Some(scheme) = word.find("://").or_else(|| word.find(r":\/\/")) else { return };
    let host = scheme + 1 + count_leading(&word[scheme + 1..], |byte| b"/\\".contains(&byte));
    let Some(path) = word[host..].find('/').map(|slash| host + slash) else { return };
    let mut at = start + path;
    for part in word.as_bytes()[path..].split(|byte| !is_in_key(*byte)) {
        if is_random(part) {
            secrets.add(at..at + part.len());
        }
        at += part.len() + 1;
    }
}

fn is_in_key(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(&byte)
}

/// False for a UUID, a slug and a name in camel case.
fn is_random(text: &[u8]) -> bool {
    let is_unbroken_key = |run: &[u8]| {
        run.len() >= SHORTEST_KEY
            && run.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit()).count()
                > 2
    };
    // In random text, changes to a capital letter, or from a capital to a digit, are far more
    // frequent than in words.
    let jumps = text.windows(2).filter(|pair| {
        matches!(pair, [b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z'] | [b'A'..=b'Z', b'0'..=b'9'])
    });
    let has_random_case = text.len() >= SHORTEST_KEY
        && text.iter().any(u8::is_ascii_lowercase)
        && jumps.count() * 5 > text.len();
    has_random_case || text.split(|byte| !byte.is_ascii_alphanumeric()).any(is_unbroken_key)
}

/// Finds `/bot123:token/`, as Telegram's API has its token in the path of every URL.
pub(super) fn find_bot_tokens(word: &str, start: usize, secrets: &mut Secrets) {
    let mut at = start;
    for segment in word.split('/') {
        if let Some(token) = segment.strip_prefix("bot").filter(|_| at > start) {
            let digits = count_leading(token, |byte| byte.is_ascii_digit());
            let rest = token[digits..].strip_prefix(':').filter(|_| digits > 0);
            if rest.is_some_and(|rest| !starts_with_port(rest)) {
                secrets.add(at + "bot".len()..at + segment.len());
            }
        }
        at += segment.len() + 1;
    }
}
