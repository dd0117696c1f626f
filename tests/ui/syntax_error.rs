use retry_core::retry;

#[retry]
fn half_typed(text: String) -> Option<usize> {
    let length = ; //~
    Some(text.len())
}

fn main() {
    half_typed(String::new());
}
