//! What a tool is.

use serde::de::DeserializeOwned;

use crate::{Cx, Effects, Output, Result, Spec};

/// Something that a model can call.
///
/// For a plain function, [`#[haft::tool]`](macro@crate::tool) writes this for you.
///
/// ```
/// use haft::{Cx, Effects, Output, Result, Spec, Tool};
///
/// struct CountLines;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Args {
///     /// The file to count.
///     path: String,
/// }
///
/// impl Tool for CountLines {
///     type Args = Args;
///
///     fn spec(&self) -> Spec {
///         Spec::new::<Args>("count_lines", "Counts the lines of a file.").with_read_only(true)
///     }
///
///     fn effects(&self, args: &Args) -> Result<Effects> {
///         Ok(Effects::none().read(&args.path))
///     }
///
///     async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
///         let text = cx.read_to_string(&args.path).await?;
///         Ok(Output::json(text.lines().count().into()))
///     }
/// }
/// ```
pub trait Tool: Send + Sync + 'static {
    /// The arguments, which have been repaired and checked against the schema.
    type Args: DeserializeOwned + Send + Sync + 'static;

    /// The name, the schema and the rest. It is read once.
    fn spec(&self) -> Spec;

    /// What a call with these arguments may do. It must do no I/O: a tool that has to look first
    /// declares what it needs for that, and [requests](Cx::request) the rest.
    ///
    /// By default the effects are [unknown](Effects::unknown).
    fn effects(&self, args: &Self::Args) -> Result<Effects> {
        let _ = args;
        Ok(Effects::unknown())
    }

    /// What a reviewer sees. Here `cx` can read but not write: [`Cx::preview`] gives a diff.
    ///
    /// By default it is empty, and the reviewer sees the arguments.
    fn preview(&self, args: &Self::Args, cx: &Cx) -> impl Future<Output = Result<Output>> + Send {
        let _ = (args, cx);
        async { Ok(Output::default()) }
    }

    /// Does the work. On a timeout or cancellation the future is dropped, so it must not block its
    /// thread: [`Cx::files`] gives it another.
    fn run(&self, args: Self::Args, cx: &Cx) -> impl Future<Output = Result<Output>> + Send;
}
