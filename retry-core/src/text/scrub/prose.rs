//! Distinguishes the ordinary words of a message from a secret.

use super::words;

/// Words that follow "token:" or "bearer" in messages, as in "cannot refresh the token: connection
/// refused", and what is printed for a value that is not there.
const PROSE: &str = "a access an and auth authentication authorization bad can cannot connection could \
    credential credentials deadline empty error expected expired failed false field for header http in \
    invalid io is malformed missing must nil no none not null operation or permission realm request \
    required revoked scheme server the timed timeout token tokens too true unable unauthorized \
    unexpected unknown was yes";

/// A longer word than this is not taken for prose.
const LONGEST_WORD: usize = 24;

pub(super) fn is_prose(word: &str) -> bool {
    PROSE.split(' ').any(|prose| prose.eq_ignore_ascii_case(word))
}

/// Whether the text after a colon is the next part of a message, as in "no token: permission denied".
pub(super) fn continues_sentence(before: &str, after: &str) -> bool {
    let Some((word, rest)) = first_word(after) else { return false };
    // `Token` is also a scheme of the `Authorization` header, and `Error {` starts a struct.
    if word.eq_ignore_ascii_case("token") || rest.starts_with(" {") {
        return false;
    }
    // A password may be a plain word, but a token, an authorization or a cookie never is.
    let ends_sentence =
        [" token", " authorization", " cookie"].iter().any(|it| before.ends_with(it));
    let next = rest.strip_prefix(' ').map(first_word);
    let next_is_plain = next.is_none_or(|next| next.is_some_and(|(word, _)| is_plain(word)));
    is_prose(word) || ends_sentence && is_plain(word) && next_is_plain
}

/// The letters, digits and underscores at the start, if they are a whole word, and what follows them.
fn first_word(text: &str) -> Option<(&str, &str)> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (word, rest) =
        text.split_at(text.bytes().take(LONGEST_WORD).take_while(is_in_word).count());
    let closing = rest.bytes().take(LONGEST_WORD).take_while(|it| words::is_closing(*it)).count();
    (!word.is_empty() && words::ends_at(rest.as_bytes(), closing)).then_some((word, rest))
}

/// True for `refused`, `invalid_grant`, `ExpiredSignature` and a status such as `503`.
fn is_plain(word: &str) -> bool {
    let is_status = word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_digit());
    let is_syllables =
        |part: &str| part.len() >= 2 && part.bytes().all(|it| it.is_ascii_lowercase());
    let mut parts = word[usize::from(word.starts_with(char::is_uppercase))..]
        .split(|it: char| it == '_' || it.is_ascii_uppercase());
    is_status || parts.all(is_syllables)
}
