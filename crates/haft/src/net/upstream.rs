//! The proxy that our own environment names.

use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use super::Endpoint;
use crate::{Error, Result};

static VARIABLES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// The proxy to go through for `endpoint`, if any. To a proxy, `localhost` would be its own.
pub(crate) fn upstream(scheme: &str, endpoint: &Endpoint) -> Result<Option<Intercept>> {
    let origin = format!("{scheme}://{endpoint}").parse();
    let origin = origin.map_err(|_| Error::invalid(format!("{endpoint} is not a valid host.")))?;
    Ok(VARIABLES.intercept(&origin).filter(|_| !endpoint.is_localhost()))
}
