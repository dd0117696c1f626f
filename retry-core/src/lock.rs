//! Locks a mutex, and ignores poisoning.

/// A poisoned mutex still holds valid data, because no user code runs while one is half updated.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
