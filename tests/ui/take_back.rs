use retry_core::{Profile, retry};

struct File;
struct Failed { file: File }
fn persist(file: File) -> Result<(), Failed> { Err(Failed { file }) }
static PROFILE: Profile = Profile::new();

#[retry(take_back = |error| error.file)] //~
fn no_name(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file, other) = |error| error.file)] //~
fn two_names(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file))] //~
fn no_closure(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(flie) = |error| error.file)] //~
fn misspelt(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file)] //~
fn borrowed(file: &File) -> Result<(), Failed> { let _ = file; Ok(()) }

#[retry(take_back(file) = |error| error)] //~
fn wrong_type(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |_| File)] //~
fn no_error(file: File) -> bool { persist(file).is_ok() }

#[retry(take_back(file) = |error| error.file, timeout = "1s")] //~
async fn cut(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, hedge = "1s")] //~
async fn hedged(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, until = |_| true)] //~
fn polled(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, classify_ok = |_| None)] //~
fn classified(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, catch_panics)] //~
fn panicking(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, profile = PROFILE)] //~
fn profiled(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, cancel = TOKEN, aborted = |_, last| last.unwrap())] //~
fn remembering(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, keep = [file])] //~
fn kept(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(file) = |error| error.file, label = file.path())] //~
fn labelled(file: File) -> Result<(), Failed> { persist(file) }

#[retry(take_back(self) = |error| error.file)] //~
impl File {
    #[retry]
    fn persist(&self) -> bool { true }
}

fn main() {}
