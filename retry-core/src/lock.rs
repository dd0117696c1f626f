//! Locks a mutex, and ignores poisoning.

/// No user code runs under these locks, so a poisoned one holds sound data.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
