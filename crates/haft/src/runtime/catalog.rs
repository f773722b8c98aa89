//! The tools of a runtime: its own, which are fixed, and imported ones, which come and go.

use std::{collections::HashMap, sync::Arc};

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::{
    Hold, Registered,
    deferred::{
        DeferredTools, {self},
    },
    import_filter::ImportFilter,
    register::register,
};
use crate::{Limits, SharedTool, Spec, policy::WorkspacePaths};

/// Every tool that a [`ToolSource`] has at one moment.
pub(crate) type Offer = Arc<[SharedTool]>;

/// Tools that can change while runtimes use them. Each is named `server__tool`.
///
/// A runtime keeps every tool that it has ever been offered, so a supply has to limit how many it
/// makes, and offer the same [`SharedTool`] again for one that has not changed.
pub(crate) struct ToolSource {
    pub(crate) servers: Vec<String>,
    pub(crate) offer: watch::Receiver<Offer>,
    /// Whatever keeps the tools working.
    pub(crate) _owner: Hold,
}

pub(super) struct Catalog {
    /// It only grows, which is what lets a spec be lent out for as long as the runtime lives.
    kept: boxcar::Vec<Arc<Registered>>,
    own: Listing,
    current: RwLock<Arc<Listing>>,
    supplies: Vec<ToolSource>,
    filter: ImportFilter,
    /// Locked for the whole of an update.
    known: Mutex<Known>,
    deferred: DeferredTools,
    paths: Arc<WorkspacePaths>,
    limits: Arc<Limits>,
}

/// The tools at one moment, as places in [`Catalog::kept`].
#[derive(Clone, Default)]
struct Listing {
    listed: Vec<usize>,
    callable: HashMap<Arc<str>, usize>,
    /// What each supply offered when this was made.
    offers: Vec<Offer>,
}

#[derive(Default)]
struct Known {
    /// By the address of the spec, which `kept` keeps from being used again.
    imported: HashMap<usize, usize>,
    /// The search tool and the call tool, by the servers that their descriptions name.
    meta_tools: HashMap<String, [SharedTool; 2]>,
}

impl Catalog {
    /// `own` has the tools in their order, each with whether it is listed.
    pub(super) fn new(
        own: Vec<(Arc<Registered>, bool)>,
        supplies: Vec<ToolSource>,
        filter: ImportFilter,
        paths: Arc<WorkspacePaths>,
        limits: Arc<Limits>,
    ) -> Catalog {
        let kept = boxcar::Vec::new();
        let mut listing = Listing::default();
        for (tool, is_listed) in own.into_iter().filter(|own| own.1 || filter.calls_unlisted) {
            let name = tool.name.clone();
            listing.add(name, kept.push(tool), is_listed);
        }
        Catalog {
            kept,
            current: RwLock::new(Arc::new(listing.clone())),
            own: listing,
            supplies,
            filter,
            known: Mutex::default(),
            deferred: DeferredTools::default(),
            paths,
            limits,
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Arc<Registered>> {
        let own = self.own.callable.get(name).copied();
        own.or_else(|| self.listing().callable.get(name).copied()).map(|place| &self.kept[place])
    }

    pub(super) fn listed(&self) -> impl ExactSizeIterator<Item = &Arc<Spec>> {
        let listing = self.listing();
        (0..listing.listed.len()).map(move |index| &self.kept[listing.listed[index]].tool.spec)
    }

    /// The names of the listed tools, and then of those that are held back.
    pub(super) fn names(&self) -> Vec<String> {
        let listed: Vec<String> = self.listed().map(|spec| spec.name().to_owned()).collect();
        [listed, self.deferred.names()].concat()
    }

    pub(super) fn changes(&self) -> Changes {
        let mut offers: Vec<_> = self.supplies.iter().map(|supply| supply.offer.clone()).collect();
        offers.iter_mut().for_each(watch::Receiver::mark_unchanged);
        Changes(offers)
    }

    fn listing(&self) -> Arc<Listing> {
        self.fresh().unwrap_or_else(|| {
            let mut known = self.known.lock();
            self.fresh().unwrap_or_else(|| {
                let listing = Arc::new(self.update(&mut known));
                *self.current.write() = listing.clone();
                listing
            })
        })
    }

    fn fresh(&self) -> Option<Arc<Listing>> {
        let listing = self.current.read().clone();
        let mut pairs = self.supplies.iter().zip(&listing.offers);
        let is_fresh = listing.offers.len() == self.supplies.len()
            && pairs.all(|(supply, offer)| Arc::ptr_eq(&supply.offer.borrow(), offer));
        is_fresh.then_some(listing)
    }

    fn update(&self, known: &mut Known) -> Listing {
        let offers: Vec<Offer> =
            self.supplies.iter().map(|supply| supply.offer.borrow().clone()).collect();
        let offered = || offers.iter().flat_map(|offer| offer.iter());
        let may_wait = |tool: &&SharedTool| {
            self.filter.has(tool.spec().name()) && !self.filter.names(tool.spec().name())
        };
        let servers = deferred::over_budget(offered().filter(may_wait), self.limits.imported_bytes);

        let mut listing = self.own.clone();
        let mut back = Vec::new();
        for tool in offered() {
            let is_chosen = self.filter.has(tool.spec().name());
            let is_held = may_wait(&tool) && servers.contains(&deferred::server_of(tool.spec()));
            if is_chosen || self.filter.calls_unlisted {
                self.add(&mut listing, known, tool, is_chosen && !is_held);
            }
            back.extend(is_held.then(|| tool.spec.clone()));
        }
        self.deferred.set(back);
        if !servers.is_empty() {
            let meta_tools = known.meta_tools.entry(servers.join(", "));
            for door in meta_tools
                .or_insert_with_key(|servers| self.deferred.meta_tools(servers, &self.limits))
                .clone()
            {
                self.add(&mut listing, known, &door, true);
            }
        }
        Listing { offers, ..listing }
    }

    fn add(&self, listing: &mut Listing, known: &mut Known, tool: &SharedTool, is_listed: bool) {
        let name = tool.spec().name();
        let address = Arc::as_ptr(&tool.spec).addr();
        if listing.callable.contains_key(name) {
            return tracing::warn!(target: "haft", "`{name}` is not imported: the name is taken.");
        }
        let place = match known.imported.get(&address) {
            Some(&place) => place,
            None => match register(tool.clone(), &self.paths, &self.limits) {
                Ok(registered) => self.kept.push(Arc::new(registered)),
                Err(error) => {
                    return tracing::warn!(target: "haft", "`{name}` is not imported: {error}");
                }
            },
        };
        known.imported.insert(address, place);
        listing.add(self.kept[place].name.clone(), place, is_listed);
    }
}

/// The changes to a runtime's tools from some moment on. It does not keep the runtime alive.
pub(crate) struct Changes(Vec<watch::Receiver<Offer>>);

impl Changes {
    pub(crate) fn are_possible(&self) -> bool {
        !self.0.is_empty()
    }

    /// Waits for a change, or says that there will be no more.
    pub(crate) async fn next(&mut self) -> bool {
        self.are_possible() && {
            let waits = self.0.iter_mut().map(|offer| Box::pin(offer.changed()));
            futures_util::future::select_all(waits).await.0.is_ok()
        }
    }
}

impl Listing {
    fn add(&mut self, name: Arc<str>, place: usize, is_listed: bool) {
        self.callable.insert(name, place);
        self.listed.extend(is_listed.then_some(place));
    }
}
