//! Having a server report the changes to one resource, for as long as any client wants them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{connection::Connection, inbox::Fault};

/// The pause before a subscription that has ended is made again.
const BACKOFF: Duration = Duration::from_secs(1);

/// How long a server has to confirm a subscription, or to end one.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);

/// One server's subscriptions, by URI. Clients that want the same resource share one.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, Weak<DropGuard>>>);

/// The subscription ends when the last clone is dropped.
pub(super) type Subscription = Arc<DropGuard>;

impl Subscriptions {
    /// `connect` gives the server's connection whenever there is one. The subscription outlasts it.
    pub(super) async fn add<F>(
        &self,
        uri: &str,
        stop: &CancellationToken,
        connect: impl Fn() -> F + Send + 'static,
    ) -> Subscription
    where
        F: Future<Output = Option<Arc<Connection>>> + Send,
    {
        let ended = stop.child_token();
        let subscription = Arc::new(ended.clone().drop_guard());
        {
            let mut all = self.0.lock();
            if let Some(shared) = all.get(uri).and_then(Weak::upgrade) {
                return shared;
            }
            all.retain(|_, it| it.strong_count() > 0);
            all.insert(uri.to_owned(), Arc::downgrade(&subscription));
        }
        let (confirm, confirmed) = oneshot::channel();
        let uri = uri.to_owned();
        tokio::spawn(async move {
            let mut confirm = Some(confirm);
            while let Some(connection) = ended.run_until_cancelled(connect()).await {
                if let Some(connection) = connection {
                    hold(&connection, &uri, confirm.take(), &ended).await;
                }
                ended.run_until_cancelled(tokio::time::sleep(BACKOFF)).await;
            }
        });
        _ = timeout(CONFIRM_TIMEOUT, confirmed).await;
        subscription
    }
}

/// Subscribes on one connection, until that closes or the subscription has `ended`. `confirm` is
/// dropped once the server has answered.
async fn hold(
    connection: &Connection,
    uri: &str,
    confirm: Option<oneshot::Sender<()>>,
    ended: &CancellationToken,
) {
    let closed = &connection.inbox.closed;
    if connection.is_modern() {
        let acknowledged = connection.inbox.acknowledged.notified();
        let wanted = json!({"notifications": {"resourceSubscriptions": [uri]}});
        let listen = async {
            if let Err(Fault::Refused { .. }) =
                connection.request("subscriptions/listen", wanted).await
            {
                closed.cancelled().await;
            }
        };
        tokio::select! {
            () = listen => {}
            () = ended.cancelled() => {}
            () = async { acknowledged.await; drop(confirm); closed.cancelled().await } => {}
        }
        return;
    }
    _ = timeout(CONFIRM_TIMEOUT, connection.request("resources/subscribe", json!({"uri": uri})))
        .await;
    drop(confirm);
    if closed.run_until_cancelled(ended.cancelled()).await.is_some() {
        let unsubscribe = connection.request("resources/unsubscribe", json!({"uri": uri}));
        _ = timeout(CONFIRM_TIMEOUT, unsubscribe).await;
    }
}
