//! Telling a client when tools come and go.

use std::time::Duration;

use rmcp::{Peer, RoleServer, service::SubscriptionContext};

use crate::Runtime;

/// How often to look whether a client that is told nothing is still there.
const CHECK: Duration = Duration::from_secs(30);

/// For a client from before 2026-07-28, which is told without asking.
pub(super) fn announce(runtime: &Runtime, peer: Peer<RoleServer>) {
    let mut changes = runtime.tool_changes();
    tokio::spawn(async move {
        while !peer.is_transport_closed() {
            match tokio::time::timeout(CHECK, changes.next()).await {
                Ok(true) => _ = peer.notify_tool_list_changed().await,
                Ok(false) => break,
                Err(_) => {}
            }
        }
    });
}

/// For a client that has subscribed, until it stops.
pub(super) async fn serve(runtime: &Runtime, subscription: &SubscriptionContext) {
    let mut changes = runtime.tool_changes();
    let tell = async {
        while changes.next().await {
            _ = subscription.sink().notify_tool_list_changed().await;
        }
    };
    tokio::select! {
        () = subscription.cancelled() => {}
        () = tell => {}
    }
}
