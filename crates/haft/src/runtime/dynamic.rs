use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{Cx, Effects, Output, Result, Spec, Tool};

type Declare = dyn Fn(&Value) -> Result<Effects> + Send + Sync;
type Run = dyn Fn(Value, Cx) -> BoxFuture<'static, Result<Output>> + Send + Sync;

/// A tool made at run time, from a JSON schema and a closure.
///
/// ```
/// use haft::{DynamicTool, Effects, Output, Spec};
/// use serde_json::json;
///
/// let schema = json!({"properties": {"text": {"type": "string"}}, "required": ["text"]});
/// let shout = DynamicTool::new(Spec::from_schema("shout", "Shouts.", schema), |args, _| async move {
///     Ok(Output::text(args["text"].as_str().unwrap_or_default().to_uppercase()))
/// });
/// let builder = haft::Runtime::builder().tool(shout.with_effects(|_| Ok(Effects::none())));
/// ```
pub struct DynamicTool {
    spec: Spec,
    declare: Box<Declare>,
    run: Box<Run>,
}

opaque!(DynamicTool);

impl DynamicTool {
    /// A tool of unknown effects. `run` gets an object that fits the spec's schema.
    pub fn new<F>(spec: Spec, run: impl Fn(Value, Cx) -> F + Send + Sync + 'static) -> DynamicTool
    where
        F: Future<Output = Result<Output>> + Send + 'static,
    {
        DynamicTool {
            spec,
            declare: Box::new(|_| Ok(Effects::unknown())),
            run: Box::new(move |arguments, cx| Box::pin(run(arguments, cx))),
        }
    }

    /// Declares the effects of each call from its arguments.
    pub fn with_effects(
        mut self,
        declare: impl Fn(&Value) -> Result<Effects> + Send + Sync + 'static,
    ) -> DynamicTool {
        self.declare = Box::new(declare);
        self
    }
}

impl Tool for DynamicTool {
    type Args = Value;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn effects(&self, args: &Value) -> Result<Effects> {
        (self.declare)(args)
    }

    async fn run(&self, args: Value, cx: &Cx) -> Result<Output> {
        (self.run)(args, cx.clone()).await
    }
}
