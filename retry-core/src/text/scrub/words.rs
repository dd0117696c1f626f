//! Where a URL or an unquoted value ends.

/// Whether a word that has reached `at` ends there: at a space, or at the quote that closes a string in
/// JSON. Any other quote may be part of a password.
pub(super) fn ends_at(text: &[u8], at: usize) -> bool {
    match text[at..] {
        [] | [b'"', b',', b'"' | b'\\', ..] | [b'"', b'}' | b']', b',' | b'}' | b']', ..] => true,
        [byte, ..] => byte.is_ascii_whitespace(),
    }
}

/// The text up to the end of its first word.
pub(super) fn first(text: &str) -> &str {
    &text[..(0..text.len()).find(|at| ends_at(text.as_bytes(), *at)).unwrap_or(text.len())]
}

/// Each word without its closing punctuation, and where it starts.
pub(super) fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    core::iter::from_fn(move || {
        let (start, word) = (next, first(text.get(next..)?));
        next += word.len() + 1;
        Some((start, trim(word)))
    })
}

pub(super) fn trim(word: &str) -> &str {
    &word[..word.len() - word.bytes().rev().take_while(|byte| is_closing(*byte)).count()]
}

/// Whether this is punctuation that belongs to the sentence around a word, if it comes last.
pub(super) fn is_closing(byte: u8) -> bool {
    b"\"'`\\)]}>,.:;".contains(&byte)
}

/// How many bytes at the start of `text` are of one kind.
pub(super) fn count_leading(text: &str, is_counted: impl Fn(u8) -> bool) -> usize {
    text.bytes().take_while(|byte| is_counted(*byte)).count()
}

/// Whether `text` starts with `name=`. It reads a bounded number of bytes.
pub(super) fn starts_with_parameter(text: &str) -> bool {
    const LONGEST_NAME: usize = 64;
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.%[]$".contains(byte);
    let length = text.bytes().take(LONGEST_NAME).take_while(is_in_name).count();
    length > 0 && text.as_bytes().get(length) == Some(&b'=')
}
