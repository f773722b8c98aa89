//! Reading, searching and changing files through [`Cx`].

use std::{path::Path, sync::Arc};

use super::Cx;
use crate::{
    Effect, Effects, Error, Files, Find, Found, Output, Plan, Result,
    backend::{Backend, unbroken},
    runtime::{midway, need::Need, record::recorder},
    search::Grep,
    workspace::{Attempt, Committed, Preview, Transaction},
};

/// How many times one change may turn out to need more effects.
const MAX_REQUESTS: usize = 8;

impl Cx {
    /// Runs `work` on a thread where it may block.
    pub async fn files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_backend(move |_, files| work(files)).await
    }

    /// Reads a whole file.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path: Arc<Path> = path.as_ref().into();
        let own = path.clone();
        let first_try = self.files(move |files| {
            if files.must_request_to_read(&own)? { Ok(None) } else { files.read(&own).map(Some) }
        });
        if let Some(content) = first_try.await? {
            return Ok(content);
        }
        self.request(Effects::none().read(&*path)).await?;
        self.files(move |files| files.read(path)).await
    }

    /// Reads a whole UTF-8 file, less any byte-order mark.
    pub async fn read_to_string(&self, path: impl AsRef<Path>) -> Result<String> {
        let mut text = String::from_utf8(self.read(&path).await?).map_err(|_| {
            Error::invalid("the file is not UTF-8 text.").about(path.as_ref().display())
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    /// Finds files by name. The call's effects must include the whole of the folder, as with
    /// [`read_tree`](Effects::read_tree), or be unknown. See [`Find`] for an example.
    pub async fn find(&self, query: Find) -> Result<Found> {
        if self.current_files().grant.has(&Effect::Unknown) {
            self.request(Effects::none().read_tree(query.root())).await?;
        }
        self.with_backend(move |backend, files| backend.find(files, &query)).await
    }

    /// Finds lines by content, and gives them as the `grep` tool's result.
    #[allow(dead_code, reason = "for the file tools")]
    pub(crate) async fn grep(&self, query: Grep) -> Result<Output> {
        self.with_backend(move |backend, files| backend.grep(files, &query)).await
    }

    /// Creates or replaces a file, and makes the folders that lead to it.
    pub async fn write(&self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Result<()> {
        let path = path.as_ref().to_owned();
        let content = content.into();
        self.change(move |plan| plan.write(&path, content.clone())).await
    }

    /// Makes the changes that `plan` describes, all or none.
    ///
    /// `plan` runs on a thread where it may block, and runs again if another process changes one
    /// of the files first. So it should do nothing but fill in the [`Plan`].
    pub async fn change<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Plan<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.forbid_in_preview()?;
        let fill = Arc::new(plan);
        for _ in 0..MAX_REQUESTS {
            let call = self.call.clone();
            let files = self.current_files();
            let fill = fill.clone();
            let attempt = self.call.work(move || {
                files.cancel.check()?;
                let transaction = Transaction {
                    files: &files,
                    recorder: recorder(&call),
                    lock: &call.commit_lock,
                };
                transaction.run(|plan| unbroken(&*call.shared().backend, || fill(plan)))
            });
            match attempt.await? {
                // The guard goes here, in the same poll that lets the tool return its result.
                Attempt::Ended { result, guard: _guard } => {
                    self.call.mark_committed();
                    let Committed { value, note } = result?;
                    if let Some(note) = note {
                        self.note(note);
                    }
                    return Ok(value);
                }
                Attempt::Wants(effects, preview) => self.request_with(effects, preview).await?,
                Attempt::Loses(lost) => {
                    Box::pin(midway::approve(&self.call, &Need::Loss(lost), None)).await?
                }
            }
        }
        Err(Error::conflict("The change keeps reaching new paths. Call again."))
    }

    /// Gives the diff of the changes that `plan` describes, and makes none. Used in
    /// [`Tool::preview`](crate::Tool::preview), it binds the approval to the files as they are.
    pub async fn preview<T>(
        &self,
        plan: impl FnOnce(&mut Plan<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Output> {
        let previewed = self.files(move |files| {
            let mut draft = Plan::new(files);
            plan(&mut draft)?;
            Ok((Preview::of(&draft), draft.wanted()))
        });
        let (Preview { text, versions }, wanted) = previewed.await?;
        if let Some(previewing) = &self.preview {
            let mut found = previewing.found.lock();
            found.preview.versions.extend(versions);
            found.wanted = wanted;
        }
        Ok(Output::text(text))
    }

    /// Runs `work` on a thread where it may block, and fails it if the backend drops out meanwhile.
    pub(super) async fn with_backend<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Backend, &Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let backend = self.call.shared().backend.clone();
        let files = self.current_files();
        self.call
            .work(move || {
                files.cancel.check()?;
                unbroken(&*backend, || work(&*backend, &files))
            })
            .await
    }
}
