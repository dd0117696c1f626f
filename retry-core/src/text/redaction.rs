//! The option `redact`.

/// How much of an error's text is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redaction {
    /// `redact = false`
    Nothing,
    /// The default: what [`scrub`](super::scrub::scrub) finds.
    Secrets,
    /// `redact`
    Everything,
}

impl Redaction {
    pub(crate) const fn from_option(hides_all: bool) -> Self {
        if hides_all { Self::Everything } else { Self::Nothing }
    }

    /// What may be shown of an error's text.
    #[cfg(feature = "std")]
    pub fn apply(self, text: &str) -> Option<std::borrow::Cow<'_, str>> {
        match self {
            Self::Nothing => Some(text.into()),
            Self::Secrets => Some(super::scrub::scrub(text)),
            Self::Everything => None,
        }
    }
}
