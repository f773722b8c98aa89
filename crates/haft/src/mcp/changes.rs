//! Telling a client what has changed.

use std::time::Duration;

use futures_util::{Stream, StreamExt, stream::unfold};
use rmcp::{
    Peer, RoleServer, model::ResourceUpdatedNotificationParam, service::SubscriptionContext,
};

use crate::Runtime;

/// How often to look whether a client that is told nothing is still there.
const CHECK: Duration = Duration::from_secs(30);

/// One of the lists, or a resource, has changed.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "mcp-client"), allow(dead_code, reason = "for the gateway"))]
pub(super) enum Notice {
    Tools,
    Prompts,
    Resources,
    /// The content of the resource with this URI.
    Updated(String),
}

/// A notice for each change to the tools, from now on. It does not keep the runtime alive.
pub(super) fn of_tools(runtime: &Runtime) -> impl Stream<Item = Notice> + Unpin + use<> {
    Box::pin(unfold(runtime.tool_changes(), async |mut changes| {
        changes.next().await.then_some((Notice::Tools, changes))
    }))
}

/// For a client from before 2026-07-28, which has a session, until it has gone.
pub(super) async fn announce(
    peer: Peer<RoleServer>,
    mut notices: impl Stream<Item = Notice> + Unpin,
) {
    while !peer.is_transport_closed() {
        _ = match tokio::time::timeout(CHECK, notices.next()).await {
            Ok(Some(Notice::Tools)) => peer.notify_tool_list_changed().await,
            Ok(Some(Notice::Prompts)) => peer.notify_prompt_list_changed().await,
            Ok(Some(Notice::Resources)) => peer.notify_resource_list_changed().await,
            Ok(Some(Notice::Updated(uri))) => {
                peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await
            }
            Ok(None) => return,
            Err(_) => continue,
        };
    }
}

/// For a client that has subscribed. Its sink drops what it has not asked for.
pub(super) async fn serve(
    subscription: &SubscriptionContext,
    mut notices: impl Stream<Item = Notice> + Unpin,
) {
    let sink = subscription.sink();
    while let Some(notice) = notices.next().await {
        _ = match notice {
            Notice::Tools => sink.notify_tool_list_changed().await,
            Notice::Prompts => sink.notify_prompt_list_changed().await,
            Notice::Resources => sink.notify_resource_list_changed().await,
            Notice::Updated(uri) => sink.notify_resource_updated(uri).await,
        };
    }
}
