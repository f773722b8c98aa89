use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// A handle that cancels calls. Clones share one state.
///
/// A cancelled call still gets its [`Outcome`](crate::Outcome). If it had already begun to change
/// files, it finishes the change and reports that instead.
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(crate) CancellationToken);

impl Cancel {
    /// A handle that is not cancelled yet.
    pub fn new() -> Cancel {
        Cancel::default()
    }

    /// Cancels every call that was given this handle, and any that is given it later.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether [`cancel`](Cancel::cancel) has been called.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits until [`cancel`](Cancel::cancel) is called.
    pub(crate) async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// A handle that is cancelled along with this one, or by itself.
    pub(crate) fn child(&self) -> Cancel {
        Cancel(self.0.child_token())
    }

    /// For loops on blocking threads, which nothing else can stop.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}
