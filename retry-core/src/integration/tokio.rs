use crate::{Class, Classes, Classify};

impl Classify for tokio::time::error::Elapsed {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        Class::Timeout.into()
    }
}
