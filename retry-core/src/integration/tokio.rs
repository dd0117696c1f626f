use crate::{Class, Classes, Classify};

impl Classify for tokio::time::error::Elapsed {
    fn classes(&self) -> Classes {
        Class::Timeout.into()
    }
}
