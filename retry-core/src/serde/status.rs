use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::{BreakerState, ProfileStatus};

impl Serialize for BreakerState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        })
    }
}

impl Serialize for ProfileStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, breaker, budget_tokens, throttle_rate } = self;
        let mut fields = serializer.serialize_struct("ProfileStatus", 4)?;
        fields.serialize_field("name", name)?;
        fields.serialize_field("breaker", breaker)?;
        fields.serialize_field("budget_tokens", budget_tokens)?;
        fields.serialize_field("throttle_rate", throttle_rate)?;
        fields.end()
    }
}
