use crate::{Class, Classes, Classify};

impl Classify for tower::timeout::error::Elapsed {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        Class::Timeout.into()
    }
}

impl Classify for tower::load_shed::error::Overloaded {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        Class::Throttled.into()
    }
}
