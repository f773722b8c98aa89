//! What one agent was offered and what it has spent, which its helpers find through their calls.

use std::sync::Arc;

use parking_lot::Mutex;

use super::select::select;
use crate::{Result, Spec, dialect::Usage};

pub(crate) struct Scope {
    /// The only tools that the agent can call.
    pub(crate) tools: Vec<Arc<Spec>>,
    /// The scope of whoever asked, if the agent is a helper.
    parent: Option<Arc<Scope>>,
    spent: Mutex<Usage>,
}

#[allow(dead_code, reason = "for the agent loop")]
impl Scope {
    pub(crate) fn new(tools: Vec<Arc<Spec>>, parent: Option<Arc<Scope>>) -> Arc<Scope> {
        Arc::new(Scope { tools, parent, spent: Mutex::default() })
    }

    /// Those of its tools that are named, by themselves or by their group.
    pub(crate) fn choose(&self, names: &[String]) -> Result<Vec<Arc<Spec>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let specs: Vec<&Spec> = self.tools.iter().map(|spec| &**spec).collect();
        let chosen = self.tools.iter().zip(select(&specs, names, &[])?);
        Ok(chosen.filter(|(_, chosen)| *chosen).map(|(spec, _)| spec.clone()).collect())
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.tools.iter().map(|spec| spec.name()).collect()
    }

    /// How many agents there are above this one.
    pub(crate) fn depth(&self) -> usize {
        self.lineage().count() - 1
    }

    /// Charges this agent and all above it, at once, so that a helper that is cancelled counts too.
    pub(crate) fn spend(&self, usage: Usage) {
        for scope in self.lineage() {
            scope.spent.lock().add(usage);
        }
    }

    pub(crate) fn spent(&self) -> Usage {
        *self.spent.lock()
    }

    fn lineage(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }
}
