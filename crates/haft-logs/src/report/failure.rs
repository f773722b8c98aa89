//! One test that failed.

use serde::Serialize;

use super::text::{self, MAX_NAME};

/// A test that failed, or a file of tests that could not be loaded.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Failure {
    /// The test's name, as its runner writes it.
    pub name: String,
    /// Why it failed. It can have several lines.
    pub message: String,
    /// The file, as the runner named it. Go and Java runners often leave out the folder.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The start of all that the runner printed about it.
    pub trace: String,
    /// The end of what the test printed. Jest and Node do not say which test printed what, so with
    /// them it can include what other tests did.
    pub output: String,
}

impl Failure {
    /// Traces and output are left out, as they hold times and thread ids.
    pub(crate) fn is_same_as(&self, other: &Failure) -> bool {
        (&self.name, &self.file, self.line, &self.message)
            == (&other.name, &other.file, other.line, &other.message)
    }

    /// How a summary lists it.
    pub(crate) fn entry(&self) -> String {
        let mut entry = format!("FAILED {}", text::clip(&self.name, MAX_NAME));
        if let Some(place) = text::place(self.file.as_deref(), self.line, None) {
            entry.push_str(&format!(" ({place})"));
        }
        if !self.message.is_empty() {
            entry.push_str(&format!("\n{}", self.message));
        }
        entry
    }

    /// What follows its entry: as much of the output as takes `room` bytes of a summary.
    pub(crate) fn output_entry(&self, room: usize) -> String {
        let mut output = self.output.clone();
        while !output.is_empty() {
            let entry = format!("\nOutput:{}", text::indent(&format!("\n{output}")));
            let size = text::indent(&entry).len();
            if size <= room {
                return entry;
            }
            // Dropping a line saves its indent too, so the cut is made in steps.
            output =
                text::tail(&output, output.len() - (size - room).min(output.len().div_ceil(4)));
        }
        String::new()
    }
}
