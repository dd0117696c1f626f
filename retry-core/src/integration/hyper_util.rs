use hyper_util::client::legacy::Error;

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes};

classify_by_link!(Error, link);

fn link(error: &Error) -> Link<'_> {
    let classes = if error.is_connect() { Class::Connect.into() } else { Classes::NONE };
    Link::own(classes, None).inheriting(None)
}
