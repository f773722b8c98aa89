//! HTTP for code that blocks.
//!
//! Connections live on a thread of their own, so a store works on any thread, whether or not the
//! host's runtime is busy, and whether or not it has an I/O driver.

use std::{
    pin::pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use futures_util::future::BoxFuture;
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    },
};
use reqwest::{Client, redirect::Policy};
use tokio::{runtime::Handle, sync::OnceCell};

use crate::{Error, Result, net::tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Less than the time after which Amazon closes an idle connection, so none is found dead.
const IDLE_TIME: Duration = Duration::from_secs(4);

/// For a service that hands out credentials. Away from the cloud, its address may never answer.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(5);

static DRIVER: LazyLock<Result<Handle>> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let drive = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().name("haft-s3".to_owned()).spawn(drive)?;
    Ok(handle)
});

/// Runs `work` on this thread. Unlike Tokio's `block_on`, it may be called from a task.
pub(super) fn wait<T>(work: impl Future<Output = T>) -> Result<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Unpark>) {
            self.0.unpark();
        }
    }

    let _entered = DRIVER.as_ref().map_err(Error::clone)?.enter();
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // A task that has spent its budget would wait for a scheduler that this very call is blocking.
    let mut work = pin!(tokio::task::coop::unconstrained(work));
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return Ok(output),
            Poll::Pending => thread::park(),
        }
    }
}

/// The client for `url`. Only HTTPS takes a proxy: plain HTTP is for servers nearby.
pub(super) async fn client(url: &str) -> Result<&'static Client> {
    static CLIENTS: [OnceCell<Client>; 2] = [const { OnceCell::const_new() }; 2];
    let is_secure = url.starts_with("https:");
    let build = || async {
        let builder = tls::client(is_secure, &[])
            .await?
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIME)
            .redirect(Policy::none())
            .retry(reqwest::retry::never())
            // Another crate in the build can turn these on, and a file must come as it is stored.
            .no_gzip()
            .no_deflate()
            .no_brotli()
            .no_zstd();
        let builder = if is_secure { builder } else { builder.no_proxy() };
        builder.build().map_err(|error| Error::failed("S3 cannot be set up.").with_source(error))
    };
    CLIENTS[usize::from(is_secure)].get_or_try_init(build).await
}

/// Carries the requests with which `object_store` gets the credentials of a role.
#[derive(Debug)]
pub(super) struct ForCredentials;

impl HttpConnector for ForCredentials {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(ForCredentials))
    }
}

impl HttpService for ForCredentials {
    fn call<'a, 'f>(
        &'a self,
        request: HttpRequest,
    ) -> BoxFuture<'f, Result<HttpResponse, HttpError>>
    where
        'a: 'f,
    {
        Box::pin(async move {
            let url = request.uri().to_string();
            let (parts, body) = request.into_parts();
            let client = client(&url)
                .await
                .map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
            // The URL can hold a token.
            let failed =
                |error: reqwest::Error| HttpError::new(HttpErrorKind::Connect, error.without_url());
            let request = client
                .request(parts.method, url)
                .headers(parts.headers)
                .body(body.as_bytes().cloned().unwrap_or_default())
                .timeout(CREDENTIALS_TIMEOUT);
            let answer = request.send().await.map_err(failed)?;
            let status = answer.status();
            let headers = answer.headers().clone();
            let mut response = HttpResponse::new(answer.bytes().await.map_err(failed)?.into());
            *response.status_mut() = status;
            *response.headers_mut() = headers;
            Ok(response)
        })
    }
}
