use retry_core::retry;

#[retry]
fn type_error() -> Option<u8> {
    Some("text") //~
}

#[retry]
async fn type_error_async() -> Option<u8> {
    Some("text") //~
}

#[retry]
fn missing_mut(list: Vec<u8>) -> Option<u8> {
    list.pop() //~
}

#[retry]
async fn missing_mut_async(mut_less: std::vec::IntoIter<u8>) -> Option<u8> {
    mut_less.next() //~
}

fn main() {}
