//! The text that describes a call: its site, its label and its error's message, with secrets masked.

mod error_text;
mod label;
mod redaction;
#[cfg(feature = "std")]
pub(crate) mod scrub;
mod site;

pub use error_text::Text;
#[cfg(feature = "std")]
pub use label::LabelTexts;
pub use label::{Label, Labels};
pub use redaction::Redaction;
pub use site::Site;
