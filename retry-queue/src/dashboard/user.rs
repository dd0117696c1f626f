/// Who is using a [`Dashboard`](crate::Dashboard), and what they may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DashboardUser {
    pub(super) name: String,
    pub(super) may_change: bool,
}

impl DashboardUser {
    /// Someone who may see everything, the jobs' arguments included, and change nothing.
    pub fn reader(name: impl Into<String>) -> Self {
        Self { name: name.into(), may_change: false }
    }

    /// Someone who may also relaunch, cancel, purge and pause. The name is recorded in the jobs'
    /// [`actions`](crate::JobRecord::actions).
    pub fn operator(name: impl Into<String>) -> Self {
        Self { name: name.into(), may_change: true }
    }
}
