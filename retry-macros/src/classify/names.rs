//! Variants whose names suggest a class that they do not get.

use proc_macro2::Ident;
use syn::Type;

use crate::tokens::{bare_type, named_type};

/// Each class, and the names that suggest it, with or without `Error` at the end. A new name would stop
/// users' code from compiling, so it needs a breaking release. `classify/derive.md` has the same list.
const SUGGESTIVE: &[(&str, &str)] = &[
    (
        "Timeout",
        "Timeout TimeOut TimedOut Timedout RequestTimeout RequestTimedOut ResponseTimeout ReadTimeout \
         WriteTimeout ConnectTimeout ConnectionTimeout ConnectionTimedOut OperationTimedOut",
    ),
    (
        "Throttled",
        "Throttled Throttling RateLimit RateLimited RateLimitExceeded TooManyRequests SlowDown",
    ),
    (
        "Unavailable",
        "Unavailable ServiceUnavailable ServerUnavailable TemporarilyUnavailable Overloaded BadGateway \
         GatewayTimeout",
    ),
    ("Connect", "ConnectionRefused"),
    ("Disconnected", "ConnectionReset ConnectionLost"),
    ("Contention", "Deadlock"),
    ("Cancelled", "Canceled"),
];

/// Types that are not errors, so a field of one gives its variant no class.
const PLAIN: &str = "bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 String \
    Duration Instant SystemTime DateTime Path PathBuf IpAddr SocketAddr Uri Url Uuid";
const WRAPPERS: &str = "Option Box Arc Rc Cow Vec";

pub fn suggested_class(name: &Ident) -> Option<&'static str> {
    let name = name.to_string();
    let stem = name.strip_suffix("Error").unwrap_or(&name);
    let found = SUGGESTIVE.iter().find(|(_, names)| names.split(' ').any(|it| it == stem));
    found.map(|(class, _)| *class)
}

/// Whether a field of this type is a plain value. A type that is not known here may be an error.
pub fn is_plain(ty: &Type) -> bool {
    let is_among = |names: &str, name: &Ident| names.split(' ').any(|it| name == it);
    match (bare_type(ty), named_type(ty)) {
        (Type::Reference(reference), _) => is_plain(&reference.elem),
        (Type::Tuple(_) | Type::Array(_) | Type::Slice(_), _) => true,
        (_, Some((name, types))) if is_among(WRAPPERS, name) => {
            types.first().is_some_and(|inner| is_plain(inner))
        }
        (_, named) => named.is_some_and(|(name, _)| is_among(PLAIN, name)),
    }
}
