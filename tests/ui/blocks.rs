use retry_core::retry;
use std::io;

struct Client;

#[retry(tries = 5)] //~
impl Client {
    fn unmarked(&self) {}
}

#[retry(hedge = "1s")] //~
impl Client {
    #[retry]
    async fn hedged(&self) -> bool { true }
}

#[retry(keep = [text])] //~
impl Client {
    #[retry]
    fn kept(&self, text: String) -> bool { text.is_empty() }
}

#[retry(attempt = attempt)] //~
impl Client {
    #[retry]
    fn counted(&self) -> bool { true }
}

#[retry(trys = 5)] //~
impl Client {
    #[retry]
    fn first(&self) -> bool { true }
    #[retry]
    fn second(&self) -> bool { true }
}

#[retry(tries = self.missing)] //~
impl Client {
    #[retry]
    fn third(&self) -> bool { true }
    #[retry]
    fn fourth(&self) -> bool { true }
}

#[retry(except = [Timeout])] //~
impl Client {
    #[retry(on = [Timeout])]
    fn never(&self) -> io::Result<()> { Ok(()) }
}

macro_rules! endpoint {
    ($name:ident) => {
        #[retry] //~
        fn $name(&self) -> io::Result<()> { Ok(()) }
    };
}

#[retry(on = [Connect])]
impl Client {
    #[retry]
    fn refund(&self) -> io::Result<()> { Ok(()) }

    endpoint!(charge);
}

#[retry(on = [Connect])]
trait Payments {
    #[retry]
    fn refund(&self) -> io::Result<()> { Ok(()) }

    endpoint!(charge); //~
}

fn main() {}
