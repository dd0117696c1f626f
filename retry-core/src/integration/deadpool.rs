use core::error::Error;

use deadpool::managed::PoolError;

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes};

classify_by_link!(PoolError<E> where E: Error, link);

fn link<E>(error: &PoolError<E>) -> Link<'_> {
    match error {
        // No connection was handed out, so nothing of the caller's was sent.
        PoolError::Timeout(_) => Link::own(Class::Timeout | Class::Connect, None),
        _ => Link::own(Classes::NONE, None).inheriting(None),
    }
}
