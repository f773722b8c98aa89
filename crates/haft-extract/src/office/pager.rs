//! Counts pages from the breaks that a file records. It may record one break in two ways.

/// The page that reading has reached.
#[derive(Clone, Copy, Default)]
pub(super) struct Pager {
    /// From 0.
    pub(super) page: usize,
    /// Whether a paragraph has begun on this page, even an empty one.
    is_used: bool,
    /// Whether the next break of the layout's is a new one. It is not when the author's break came
    /// last and no text has followed.
    awaits_layout: bool,
}

impl Pager {
    /// The author put a page break here.
    pub(super) fn force_break(&mut self) {
        *self = Pager { page: self.page + 1, is_used: false, awaits_layout: false };
    }

    /// What follows must be at the top of a page, as it may be already.
    pub(super) fn start_page(&mut self) {
        if self.is_used {
            self.force_break();
        }
    }

    /// A page began here when the document was last laid out.
    pub(super) fn layout_break(&mut self) {
        if self.awaits_layout {
            self.page += 1;
        }
        self.awaits_layout = true;
    }

    pub(super) fn begin_paragraph(&mut self) {
        self.is_used = true;
    }

    pub(super) fn add_text(&mut self) {
        self.is_used = true;
        self.awaits_layout = true;
    }
}
