//! Whether a lone CR redraws a progress line, or ends a line of text as on an old Mac.
//!
//! In doubt it is text: a few lines too many cost less than a line that is lost.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// After this many drawings of a kind in a row, the rest up to a line feed are of that kind too.
/// Prose has the odd percentage, and a spinner the odd frame that looks like prose.
const CONVINCING: u8 = 2;

static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"[0-9] ?%",
        // A count, but not a date or a path.
        r"(?:^|[^0-9/])[0-9]+(?: ?/ ?| of )[0-9]+(?:$|[^0-9/])",
        // A rate, or the time that is left.
        r"[0-9] ?[A-Za-z]*/s(?:$|[^a-z])|ETA",
        // A bar.
        r"\[[#=>.-]+ *\]|[█-▏░▒▓━]",
        // A spinner, but not an item of a list or a row of a table.
        r"[⠁-⣿]|^[|/\\](?: [^|]*)?$|^[^|]* [|/\\-]$",
        r"(?:\.\.\.|…) *$",
    ];
    Regex::new(&signs.join("|")).expect("the pattern is a literal")
});

/// What the CRs since the last line feed have been.
#[derive(Default)]
pub(super) struct Redraws {
    /// Whether the latest drawing was progress.
    progress: bool,
    /// How many in a row were of that kind, up to `CONVINCING`.
    streak: u8,
}

impl Redraws {
    /// Records that the program did something that only makes sense for a redraw.
    pub(super) fn confirm(&mut self) {
        *self = Redraws { progress: true, streak: CONVINCING };
    }

    /// Whether the text that comes after `drawing` and a CR takes its place.
    pub(super) fn replaces(&mut self, drawing: &[u8]) -> bool {
        if self.streak == CONVINCING {
            return self.progress;
        }
        if drawing.trim_ascii().is_empty() {
            // The CR comes before each drawing, or the last one was wiped with spaces.
            self.confirm();
        } else {
            let progress = PROGRESS.is_match(drawing);
            self.streak = if progress == self.progress { self.streak + 1 } else { 1 };
            self.progress = progress;
        }
        self.progress
    }
}
