use retry_core::Classify;
use std::time::Duration;

#[derive(Classify)]
enum Misspelt {
    #[classify(Throtled)] //~
    Slow,
}

#[derive(Classify)]
enum HintOnAVariant {
    #[classify(retry_after)] //~
    Slow(Duration),
}

#[derive(Classify)]
struct ClassOnAField(#[classify(Timeout)] u8); //~

#[derive(Classify)]
struct HintInSeconds(#[classify(retry_after)] u64); //~

#[derive(Classify)]
struct TwoHints(#[classify(retry_after)] Duration, #[classify(retry_after)] Duration); //~

#[derive(Classify)]
union Bits { byte: u8 } //~

#[derive(Debug, Classify)]
enum NamedLikeAClass {
    TimedOut, //~
    RequestTimeout(Duration), //~
    RateLimited { #[classify(retry_after)] wait: Option<Duration> }, //~
    TooManyRequests { used: u32, limit: u32 }, //~
    ServiceUnavailable(Option<&'static str>), //~
    TimeoutError(String), //~
}

#[derive(Classify)]
struct RequestTimedOut; //~

#[retry_core::retry(on = [Timeout, Transient])]
fn uses_it() -> Result<(), NamedLikeAClass> {
    Err(NamedLikeAClass::TimedOut)
}

fn main() {}
