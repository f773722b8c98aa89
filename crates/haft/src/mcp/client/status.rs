use crate::Error;

/// How one server of a [`Client`](super::Client) is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Its name, as its tools have it before the `__`.
    pub name: String,
    /// The program of a local server, or the host and port of a remote one. Arguments and the rest
    /// of a URL are left out, since they can hold keys.
    pub place: String,
    /// Whether it is a process on this machine.
    pub is_local: bool,
    /// Whether it runs in the sandbox.
    pub is_sandboxed: bool,
    /// Whether its annotations are trusted.
    pub is_trusted: bool,
    /// The revision of the protocol that it speaks, for as long as it is connected.
    pub revision: Option<String>,
    /// The names of the tools that were imported from it.
    pub tools: Vec<String>,
    /// A sentence on each tool that could not be imported.
    pub set_aside: Vec<String>,
    /// A sentence on each entry of `include` and `exclude` that matches none of its tools.
    pub unmatched: Vec<String>,
    /// Whether it has refused a request for want of a [login](super::Client::login), or of a scope.
    pub needs_login: bool,
    /// Why it is not connected, or why its list of tools is out of date.
    pub problem: Option<Error>,
}
