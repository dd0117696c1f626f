//! Masks passwords, tokens and keys in an error's text.
//!
//! The time is linear in the text's length. A fixed number of finders read it in each of a fixed
//! number of rounds. A finder either cuts the text into disjoint pieces and reads each a fixed
//! number of times, or moves one cursor forward and reads again only a bounded number of bytes.

mod credentials;
mod field;
mod http_auth;
mod path;
mod prose;
mod query;
#[cfg(test)]
mod tests;
mod value;
mod words;

use core::ops::Range;
use std::borrow::Cow;
use std::string::String;
use std::vec::Vec;

const MASK: &str = "***";
/// Real text needs one round to mask its secrets, and one to find no more.
const MOST_ROUNDS: usize = 4;

/// Replaces with `***` a URL's user, password, query values and the keys in its path, what follows `Bearer` or `Basic`, and the
/// value of a field that is named like a password, token, secret or API key.
///
/// Text without any of these is returned as it is, and so is text that has been scrubbed before.
pub fn scrub(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    // Masking a quote or a space can join its neighbours into something that looks like another secret.
    for _ in 0..MOST_ROUNDS {
        match mask_once(&text) {
            Some(masked) => text = Cow::Owned(masked),
            None => return text,
        }
    }
    Cow::Borrowed(MASK)
}

/// Returns `None` if nothing changes.
fn mask_once(text: &str) -> Option<String> {
    let mut secrets = Secrets::default();
    // Every finder reads the unmasked text, so that none hides the name that another looks for.
    credentials::find_in_urls(text, &mut secrets);
    field::find(text, &mut secrets);
    http_auth::find(text, &mut secrets);
    for (start, word) in words::split(text) {
        credentials::find_without_scheme(word, start, &mut secrets);
        path::find_keys(word, start, &mut secrets);
        path::find_bot_tokens(word, start, &mut secrets);
        query::find(word, start, &mut secrets);
        query::find_in_encoded_url(word, start, &mut secrets);
    }
    secrets.mask(text).filter(|masked| masked != text)
}

/// For each byte up to the last secret one, whether it is secret.
#[derive(Default)]
struct Secrets(Vec<bool>);

impl Secrets {
    fn add(&mut self, bytes: Range<usize>) {
        if !bytes.is_empty() {
            self.0.resize(self.0.len().max(bytes.end), false);
            self.0[bytes].fill(true);
        }
    }

    /// Writes one mask for each run of secret bytes, so that a secret's length does not show.
    fn mask(&self, text: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let (mut masked, mut follows_secret) = (String::with_capacity(text.len()), false);
        for (at, character) in text.char_indices() {
            let is_secret = self.0.get(at) == Some(&true);
            if !is_secret {
                masked.push(character);
            } else if !follows_secret {
                masked.push_str(MASK);
            }
            follows_secret = is_secret;
        }
        Some(masked)
    }
}
