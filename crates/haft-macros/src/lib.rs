//! The `#[haft::tool]` attribute. Use it through the `haft` crate.

mod expand;
mod options;

use proc_macro::TokenStream;

/// Turns a function into a tool of the same name.
///
/// What is left is a function that makes the tool: pass it to `Builder::tool`, or call it to get a
/// `SharedTool`.
///
/// The doc comment is the description, and each parameter is an argument: its type gives the
/// schema, its doc comment describes it, and an `Option` or `#[serde(default)]` makes it optional.
/// A parameter of type `&Cx` is the call's context. A function that is not async runs on a thread
/// where it may block.
///
/// It can return an `Output`, anything that serialises, or a `Result` of either.
///
/// ```
/// /// Counts the words in a file.
/// #[haft::tool(read = path, idempotent)]
/// async fn count_words(
///     cx: &haft::Cx,
///     /// The file to read.
///     path: String,
/// ) -> haft::Result<usize> {
///     Ok(cx.read_to_string(path).await?.split_whitespace().count())
/// }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `effects = none` | It only computes. With no option about effects, they are unknown. |
/// | `read = ARG`, `write = ARG` | The argument names a file, or several, that it reads or writes. |
/// | `read_tree = ARG`, `write_tree = ARG` | The same for a folder and all that is below it. |
/// | `read_resource = "…"`, `write_resource = "…"` | It uses a named resource. |
/// | `delegate` | It calls other tools. |
/// | `name = "…"`, `description = "…"` | In place of the function's name and doc comment. |
/// | `confirm`, `idempotent`, `parallelizable = false` | As on `Spec`. |
/// | `category = "…"`, `priority = 50`, `guidance = "…"` | As on `Spec`. |
/// | `timeout = 30` | Seconds that a call may run. |
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut parsed = options::Options::default();
    let parser = syn::meta::parser(|meta| parsed.parse(&meta));
    syn::parse_macro_input!(options with parser);
    let function = syn::parse_macro_input!(item as syn::ItemFn);
    expand::tool(parsed, function).unwrap_or_else(syn::Error::into_compile_error).into()
}
