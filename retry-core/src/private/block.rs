//! Stops a method that a macro writes from silently losing its `impl` block's options.
//!
//! A function that was handed no options begins with `let __retry_outside_block = outside_block(0);`.
//! That binds an `i32`. But around a block that has macro calls, the name is a constant of type `u8`,
//! so the same line is a pattern of that type, and the bound fails.

#[diagnostic::on_unimplemented(
    message = "the options on the `impl` block cannot reach this function",
    label = "a macro writes it, or it is inside a method",
    note = "give it all its options itself, as in `#[retry(no_defaults, tries = 3)]`",
    note = "or move the macro calls to an `impl` block that has no options, or have the macro write the whole block"
)]
pub trait OutsideBlock {}

#[diagnostic::do_not_recommend]
impl OutsideBlock for i32 {}

// With one implementation, rustc would infer its type and report a plain mismatch.
#[diagnostic::do_not_recommend]
impl OutsideBlock for i64 {}

#[inline]
pub fn outside_block<T: OutsideBlock>(zero: T) -> T {
    zero
}
