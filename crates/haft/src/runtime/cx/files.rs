//! Reading, searching and changing files through [`Cx`].

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Cx;
use crate::{
    Effect, Effects, Error, Files, Find, Found, Output, Plan, Result,
    backend::{Backend, unbroken},
    runtime::{midway, need::Need, record::recorder},
    search::Grep,
    workspace::{Attempt, Committed, Preview, Seen, Transaction},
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
        let cx = self.clone();
        let first_try = self.files(move |files| {
            if files.must_request_to_read(&own)? {
                Ok(None)
            } else {
                cx.read_and_note(files, &own).map(Some)
            }
        });
        if let Some(content) = first_try.await? {
            return Ok(content);
        }
        self.request(Effects::none().read(&*path)).await?;
        let cx = self.clone();
        self.files(move |files| cx.read_and_note(files, &path)).await
    }

    fn read_and_note(&self, files: &Files, given: &Path) -> Result<Vec<u8>> {
        let path = files.readable(given)?;
        let content = files.read(given);
        match &content {
            Ok(bytes) if bytes.len() <= Seen::MAX_HASHED => {
                self.note_read(path, Some(Seen::content(bytes)))
            }
            _ => self.note_read(path.clone(), files.look_at(&path)),
        }
        content
    }

    /// Notes what the tool has found at a real path, so that it does not write over a later change.
    pub(crate) fn note_read(&self, path: PathBuf, found: Option<Seen>) {
        self.call.state.lock().read.insert(path, found);
    }

    /// For when the tool has done something that may have changed any of those files.
    pub(super) fn forget_reads(&self) {
        self.call.state.lock().read.clear();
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
    ///
    /// It is a `conflict` if the tool has [read](Cx::read) the file, and someone else has changed it
    /// since. Calls that declare the write take turns instead.
    pub async fn write(&self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Result<()> {
        let path = path.as_ref().to_owned();
        let content = content.into();
        self.replace(path.clone(), move |plan| plan.write(&path, content.clone())).await
    }

    /// Like [`change`](Cx::change), where `fill` gives the file at `given` wholly new content.
    pub(crate) async fn replace<T: Send + 'static>(
        &self,
        given: PathBuf,
        fill: impl Fn(&mut Plan<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let call = self.call.clone();
        let committed = self.commit(move |plan| {
            let value = fill(plan)?;
            // By now the plan is bound to a version, so a change after this look is noticed too.
            let path = plan.files.locate(&given, true)?.path;
            let read = call.state.lock().read.get(&path).cloned();
            if read.is_some_and(|read| read != plan.files.look_at(&path)) {
                let error = Error::conflict("it changed while the tool was at work. Call again.");
                return Err(plan.files.with_path(&path, error));
            }
            Ok((value, path))
        });
        let (value, path) = committed.await?;
        self.call.state.lock().read.remove(&path);
        Ok(value)
    }

    /// Makes the changes that `plan` describes, all or none.
    ///
    /// `plan` runs on a thread where it may block, and runs again if another process changes one
    /// of the files first. So it should do nothing but fill in the [`Plan`].
    pub async fn change<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Plan<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.commit(plan).await.inspect(|_| self.forget_reads())
    }

    async fn commit<T: Send + 'static>(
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
