//! What is kept of one caller's use of the web.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use haft_extract::{Format, Page};
use parking_lot::Mutex;

use super::connections::Connections;
use crate::{Effects, Limits, convert::Parts};

/// How many pages are kept, however small they are.
const MAX_PAGES: usize = 64;

#[derive(Default)]
pub(crate) struct Browsing {
    pub(crate) connections: Connections,
    pub(crate) pages: PageCache,
}

/// A page as text, with what it took to get it.
pub(crate) struct Fetched {
    pub(crate) url: url::Url,
    /// The last fragment that a redirect named.
    pub(crate) fragment: Option<String>,
    pub(crate) status: u16,
    pub(crate) page: Page,
    /// Its pages, slides or sheets. Only a document has any.
    pub(crate) parts: Parts,
    pub(crate) origin: Origin,
    /// Each request that was made for it, redirects included.
    pub(crate) trail: Effects,
}

/// What the text of a page was made from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// It is the body as it came.
    Verbatim,
    MainContent,
    FullPage,
    Document,
}

/// All that the text of a page depends on.
#[derive(PartialEq)]
pub(crate) struct PageKey {
    pub(crate) url: url::Url,
    pub(crate) format: Format,
    pub(crate) full_page: bool,
}

/// The pages that were fetched lately, so that reading on in one downloads nothing.
#[derive(Default)]
pub(crate) struct PageCache {
    /// The latest first, each with when it was fetched.
    pages: Mutex<VecDeque<(PageKey, Instant, Arc<Fetched>)>>,
}

impl PageCache {
    pub(crate) fn get(&self, key: &PageKey, limits: &Limits) -> Option<Arc<Fetched>> {
        let mut pages = self.pages.lock();
        pages.retain(|(_, since, _)| since.elapsed() < limits.page_cache_time);
        pages.iter().find(|(own, ..)| own == key).map(|(.., fetched)| fetched.clone())
    }

    pub(crate) fn put(&self, key: PageKey, fetched: Arc<Fetched>, limits: &Limits) {
        let mut pages = self.pages.lock();
        pages.retain(|(own, ..)| *own != key);
        pages.push_front((key, Instant::now(), fetched));
        pages.truncate(MAX_PAGES);
        let mut room = limits.page_cache_bytes;
        pages.retain(|(.., fetched)| {
            let size = fetched.page.content.len() + fetched.page.landmarks.size();
            let fits = size <= room;
            if fits {
                room -= size;
            }
            fits
        });
    }
}
