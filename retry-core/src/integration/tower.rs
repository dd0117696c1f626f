use crate::{Class, Classes, Classify};

impl Classify for tower::timeout::error::Elapsed {
    fn classes(&self) -> Classes {
        Class::Timeout.into()
    }
}

impl Classify for tower::load_shed::error::Overloaded {
    fn classes(&self) -> Classes {
        Class::Throttled.into()
    }
}
