use serde_json::Value;

/// A part of a result that is not its text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// A picture.
    #[non_exhaustive]
    Image {
        /// Such as `image/png`.
        mime_type: String,
        /// The encoded file.
        bytes: Vec<u8>,
    },
    /// A sound.
    #[non_exhaustive]
    Audio {
        /// Such as `audio/wav`.
        mime_type: String,
        /// The encoded file.
        bytes: Vec<u8>,
    },
    /// A document that has an address.
    #[non_exhaustive]
    Resource {
        /// Its address.
        uri: String,
        /// Such as `text/plain`.
        mime_type: String,
        /// Its content.
        bytes: Vec<u8>,
    },
}

impl Content {
    /// The part's bytes.
    pub fn bytes(&self) -> &[u8] {
        let (Content::Image { bytes, .. }
        | Content::Audio { bytes, .. }
        | Content::Resource { bytes, .. }) = self;
        bytes
    }

    /// Changes the content of a document, if that is text.
    pub(crate) fn edit_text(&mut self, edit: impl FnOnce(&mut String)) {
        if let Content::Resource { bytes, .. } = self {
            *bytes = String::from_utf8(std::mem::take(bytes)).map_or_else(
                |binary| binary.into_bytes(),
                |mut text| {
                    edit(&mut text);
                    text.into_bytes()
                },
            );
        }
    }

    /// The part's media type.
    pub fn mime_type(&self) -> &str {
        let (Content::Image { mime_type, .. }
        | Content::Audio { mime_type, .. }
        | Content::Resource { mime_type, .. }) = self;
        mime_type
    }
}

/// What a tool returns: text and other content for the model, and data for the host.
///
/// ```
/// let output = haft::Output::text("3 rows")
///     .with_note("Two more tables were not searched.")
///     .with_data(serde_json::json!({"rows": 3}));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub(crate) text: String,
    pub(crate) notes: Vec<String>,
    /// Set once the notes have been moved into the text.
    folded: Option<Folded>,
    pub(crate) content: Vec<Content>,
    pub(crate) data: Option<Value>,
    /// An imported tool's links to resources, as MCP writes them. The text has them too.
    pub(crate) links: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
struct Folded {
    /// How long the text was without the notes, in bytes.
    body_len: usize,
    notes: Vec<String>,
}

impl Output {
    #[cfg(feature = "mcp-client")]
    pub(crate) fn has_notes(&self) -> bool {
        !self.notes.is_empty() || self.folded.as_ref().is_some_and(|it| !it.notes.is_empty())
    }

    /// An output of text.
    pub fn text(text: impl Into<String>) -> Output {
        Output { text: text.into(), ..Output::default() }
    }

    /// An output whose data is `value` and whose text is its JSON, or the bare text of a string.
    pub fn json(value: Value) -> Output {
        let text = match &value {
            Value::String(text) => text.clone(),
            Value::Null => "Done.".to_owned(),
            other => other.to_string(),
        };
        Output::text(text).with_data(value)
    }

    /// Adds a remark in brackets after the text. It survives when the text is cut.
    pub fn with_note(mut self, note: impl Into<String>) -> Output {
        self.notes.push(note.into());
        self
    }

    /// Sets the data. It is for the host, and the limits on text do not apply to it.
    pub fn with_data(mut self, data: Value) -> Output {
        self.data = Some(data);
        self
    }

    /// Adds a picture.
    pub fn with_image(mut self, mime_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Output {
        self.content.push(Content::Image { mime_type: mime_type.into(), bytes: bytes.into() });
        self
    }

    /// Adds a sound.
    pub fn with_audio(mut self, mime_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Output {
        self.content.push(Content::Audio { mime_type: mime_type.into(), bytes: bytes.into() });
        self
    }

    /// Adds a document that has an address.
    pub fn with_resource(
        mut self,
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        bytes: impl Into<Vec<u8>>,
    ) -> Output {
        let uri = uri.into();
        let mime_type = mime_type.into();
        let bytes = bytes.into();
        self.content.push(Content::Resource { uri, mime_type, bytes });
        self
    }

    /// The text. In an [`Outcome`](crate::Outcome) it ends with the notes.
    pub fn as_text(&self) -> &str {
        &self.text
    }

    /// The parts that follow the text.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// Data for the host, if the tool gave any.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_ref()
    }

    /// Adds several [notes](Output::with_note), in order.
    pub fn with_notes(mut self, notes: impl IntoIterator<Item = impl Into<String>>) -> Output {
        self.notes.extend(notes.into_iter().map(Into::into));
        self
    }

    /// How many bytes `notes` take once they are [in the text](Output::fold_notes).
    pub(crate) fn size_of_notes(notes: &[String]) -> usize {
        notes.iter().map(|note| note.len() + "\n[]".len()).sum()
    }

    /// Moves the notes to the end of the text, a line each.
    pub(crate) fn fold_notes(&mut self) {
        if !self.notes.is_empty() {
            self.folded = Some(Folded { body_len: self.text.len(), notes: self.notes.clone() });
        }
        for note in self.notes.drain(..) {
            if !self.text.is_empty() && !self.text.ends_with('\n') {
                self.text.push('\n');
            }
            self.text.extend(["[", &note, "]"]);
        }
    }

    /// The text without the notes that were moved into it.
    pub(crate) fn body(&self) -> &str {
        self.folded
            .as_ref()
            .and_then(|folded| self.text.get(..folded.body_len))
            .unwrap_or(&self.text)
    }

    pub(crate) fn folded_notes(&self) -> impl Iterator<Item = &String> {
        self.folded.iter().flat_map(|folded| &folded.notes)
    }

    /// Takes the notes out of the text again, for a tool that passes on another's output.
    pub(crate) fn unfolded(mut self) -> Output {
        self.text.truncate(self.body().len());
        if let Some(folded) = self.folded.take() {
            self.notes.splice(..0, folded.notes);
        }
        self
    }
}

impl From<String> for Output {
    fn from(text: String) -> Output {
        Output::text(text)
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Output {
        Output::text(text)
    }
}
