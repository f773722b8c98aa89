//! What a runtime passes on from its imported servers, besides their tools.

use std::any::Any;

use super::{META_TOOLS, Runtime, Scope, deferred::server_of};
use crate::Spec;

impl Runtime {
    /// What each server has to say, by its name. One whose tools are all out of reach says nothing.
    pub(crate) fn instructions(&self, scope: &Scope) -> Vec<(String, String)> {
        let catalog = &self.0.catalog;
        let mut reachable = self.offered_in(scope);
        if reachable.iter().any(|spec| META_TOOLS.contains(&spec.name())) {
            reachable.extend(catalog.deferred().into_iter().filter(|spec| self.offers(spec)));
        }
        let mut all = Vec::new();
        for source in catalog.sources() {
            let offer = source.offer.borrow().clone();
            for server in &source.servers {
                let has_tools = offer.iter().any(|tool| server_of(tool.spec()) == server);
                let is_wanted = if has_tools {
                    reachable.iter().any(|spec| server_of(spec) == server)
                } else {
                    self.would_offer(&Spec::imported(format!("{server}__*")))
                };
                if let Some(text) = source.owner.instructions(server).filter(|_| is_wanted) {
                    all.push((server.clone(), self.masked(&text)));
                }
            }
        }
        all
    }

    /// The servers that have listed no tool so far.
    #[cfg(feature = "mcp")]
    pub(crate) fn servers_without_tools(&self) -> Vec<String> {
        let mut servers = Vec::new();
        for source in self.0.catalog.sources() {
            let offer = source.offer.borrow();
            let has_none = |name: &&String| offer.iter().all(|it| server_of(it.spec()) != *name);
            servers.extend(source.servers.iter().filter(has_none).cloned());
        }
        servers
    }

    /// Whether the choice of tools and the rules would let in an imported tool like this.
    pub(crate) fn would_offer(&self, spec: &Spec) -> bool {
        self.0.catalog.chooses(spec.name()) && self.offers(spec)
    }

    /// The owners of the imported tools.
    #[cfg_attr(not(feature = "mcp-client"), allow(dead_code, reason = "for the gateway"))]
    pub(crate) fn importers<T: Any>(&self) -> impl Iterator<Item = &T> {
        let owners = self.0.catalog.sources().iter().map(|source| &*source.owner as &dyn Any);
        owners.filter_map(|owner| owner.downcast_ref())
    }
}

impl Spec {
    /// A request to an imported server that only reads, and takes any arguments.
    pub(crate) fn imported(name: String) -> Spec {
        let spec = Spec::from_schema(name, "", serde_json::json!({"additionalProperties": true}));
        spec.with_category(super::IMPORTED).with_read_only(true)
    }
}
