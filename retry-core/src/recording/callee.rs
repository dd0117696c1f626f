//! How a test names what is retried.

use core::fmt;
use std::string::{String, ToString};

use crate::text::Site;

/// A retried function, closure, layer or middleware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Callee {
    site: Site,
    name: Option<&'static str>,
}

impl Callee {
    pub(crate) fn new(site: Site, name: Option<&'static str>) -> Self {
        Self { site, name }
    }

    /// Whether `name` equals the callee's option `name`, or the last segments of its path.
    pub(crate) fn is_named(self, name: &str) -> bool {
        let path = self.site.to_string();
        let ends = |path: &str| {
            path.strip_suffix(name)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/', '\\']))
        };
        self.name == Some(name) || ends(&path) || ends(without_last_generics(&path))
    }

    pub(crate) fn is_among(self, names: &[String]) -> bool {
        names.iter().any(|name| self.is_named(name))
    }
}

/// Removes trailing type arguments, which a closure's path has if the function around it is
/// generic.
fn without_last_generics(path: &str) -> &str {
    let mut depth = 0;
    let is_outside = |letter: char| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0
    };
    path.rfind(is_outside).filter(|_| path.ends_with('>')).map_or(path, |start| &path[..start])
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.site, self.name) {
            (Site::Caller(_), Some(name)) => f.write_str(name),
            (site, _) => site.fmt(f),
        }
    }
}
