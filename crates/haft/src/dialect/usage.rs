/// Counts of tokens, as a provider reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens that the model read, cached ones included.
    pub input_tokens: u64,
    /// Those of the input that came from the provider's cache, which cost far less.
    pub cached_tokens: u64,
    /// Tokens that the model wrote, reasoning included.
    pub output_tokens: u64,
}

impl Usage {
    pub(crate) fn add(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}
