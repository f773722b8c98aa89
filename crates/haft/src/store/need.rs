//! What a tool needs of a workspace before it is worth offering.

use super::Mounts;
use crate::call::Need;

impl Mounts {
    /// Says why a tool with this need could never work here, if so.
    pub(crate) fn lack(&self, need: Need) -> Option<&'static str> {
        let mut mounts = self.workspace();
        match need {
            Need::Nothing | Need::Web => None,
            Need::Writable => mounts.all(|mount| mount.read_only).then_some("nothing is writable"),
            Need::Disk => {
                mounts.all(|mount| !mount.is_a_disk()).then_some("there is no local folder")
            }
        }
    }
}
