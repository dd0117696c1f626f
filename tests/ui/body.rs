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
async fn missing_mut_async(bytes: std::vec::IntoIter<u8>) -> Option<u8> {
    bytes.next() //~
}

fn main() {}
