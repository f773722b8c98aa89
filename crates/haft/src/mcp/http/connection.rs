//! Accepting connections, and ending those that are idle, stuck or too many.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{gauge::Gauge, peer, refusal::Refusal, routes, state::State};

/// The most that a request's line and headers can hold.
const MAX_HEAD: usize = 64 << 10;

/// How many connections can be in the middle of being refused. Any more are just closed.
const MAX_REFUSING: usize = 64;

/// How long what a client still sends is read and thrown away before its connection is closed.
const LINGER: Duration = Duration::from_secs(1);

/// The pause after a failed `accept`. Most likely no descriptor is left, which only time mends.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

/// Never ends.
pub(super) async fn accept(listener: TcpListener, state: &Arc<State>, tasks: &mut JoinSet<()>) {
    let router = routes::router(state.clone());
    let refusing = Gauge::new(MAX_REFUSING);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = tasks.join_next() => continue,
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(target: "haft", "A connection could not be accepted: {error}.");
                sleep(ACCEPT_BACKOFF).await;
                continue;
            }
        };
        if let Some(permit) = state.connections.take() {
            let serving = serve(stream, router.clone(), state.clone());
            tasks.spawn(async move {
                serving.await;
                drop(permit);
            });
            continue;
        }
        state.traffic.refused(Refusal::Connections);
        if let Some(permit) = refusing.take() {
            tasks.spawn(async move {
                refuse(stream, Refusal::Connections).await;
                drop(permit);
            });
        }
    }
}

async fn serve(mut stream: TcpStream, router: Router, state: Arc<State>) {
    if state.tenant(None).is_ok() && !is_our_users(&stream).await {
        state.traffic.refused(Refusal::User);
        return refuse(stream, Refusal::User).await;
    }
    _ = stream.set_nodelay(true);
    // The kernel is the one to know when a client has stopped reading, or has vanished.
    #[cfg(target_os = "linux")]
    if let Ok(milliseconds) = state.limits.transfer_timeout.as_millis().try_into()
        && let Err(error) = rustix::net::sockopt::set_tcp_user_timeout(&stream, milliseconds)
    {
        tracing::warn!(target: "haft", "`transfer_timeout` cannot be set on a connection: {error}.");
    }
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(state.limits.idle_timeout)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router));
        let mut connection = pin!(connection);
        if state.closed.run_until_cancelled(&mut connection).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
            return;
        }
    }
    linger(stream).await;
}

/// Answers without reading the request, so that a slow client cannot draw the refusal out.
async fn refuse(mut stream: TcpStream, refusal: Refusal) {
    let body = refusal.body();
    let (_, status) = refusal.kind();
    let retry = if status.is_server_error() { "retry-after: 1\r\n" } else { "" };
    let response = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\n{retry}\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    _ = timeout(LINGER, stream.write_all(response.as_bytes())).await;
    linger(stream).await;
}

async fn is_our_users(stream: &TcpStream) -> bool {
    let (Ok(theirs), Ok(ours)) = (stream.peer_addr(), stream.local_addr()) else { return false };
    tokio::task::spawn_blocking(move || peer::is_our_user(theirs, ours)).await.unwrap_or(false)
}

/// Closing with input unread resets the connection, and the client would lose our last response.
async fn linger(mut stream: TcpStream) {
    _ = stream.shutdown().await;
    _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
