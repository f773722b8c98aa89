//! A call's searches, which run where the files are.

use std::sync::Arc;

use crate::{
    Cx, Effect, Effects, Find, Found, Output, Result, Runtime,
    search::{self, Grep, Index},
};

impl Cx {
    /// Finds files by name. The call's effects must include the whole of the folder, as with
    /// [`read_tree`](Effects::read_tree), or be unknown. See [`Find`] for an example.
    pub async fn find(&self, query: Find) -> Result<Found> {
        if self.current_files().grant.has(&Effect::Unknown) {
            self.request(Effects::none().read_tree(query.root())).await?;
        }
        let index = self.host().index();
        #[cfg(feature = "guest")]
        let guest = self.host().guest();
        self.files(move |files| {
            #[cfg(feature = "guest")]
            if let Some(guest) = guest
                && files.mounts().is_all_in_guest(&files.readable(query.root())?)
            {
                return guest.find(files, &query);
            }
            search::find(files, &index, &query)
        })
        .await
    }

    /// Finds lines by content, and gives them as the `grep` tool's result.
    pub(crate) async fn grep(&self, query: Grep) -> Result<Output> {
        let index = self.host().index();
        #[cfg(feature = "guest")]
        let guest = self.host().guest();
        self.files(move |files| {
            #[cfg(feature = "guest")]
            if let Some(guest) = guest
                && files.mounts().is_all_in_guest(&files.readable(query.root())?)
            {
                return guest.grep(files, &query);
            }
            search::grep(files, &index, &query)
        })
        .await
    }
}

impl Runtime {
    #[cfg(any(test, feature = "guest"))]
    pub(crate) fn index(&self) -> &Arc<Index> {
        &self.0.index
    }
}
