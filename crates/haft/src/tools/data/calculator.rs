//! `calculator`

use haft_data::calculator;
use schemars::JsonSchema;
use serde::Deserialize;

use super::to_output;
use crate::{Cx, Effects, Output, Result, Spec, Tool};

pub(super) struct Calculator;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    expression: String,
}

impl Tool for Calculator {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Evaluates arithmetic exactly, and says if the result is rounded. It has \
                           + - * / % ^ !, pi, e, and functions such as sqrt, ln, log10, sin \
                           (radians), round(x, places), min, max, median, gcd and comb.";
        super::spec::<Args>("calculator", description)
            .with_aliases("expression", &["input", "expr", "formula", "query"])
    }

    fn effects(&self, _: &Args) -> Result<Effects> {
        Ok(Effects::none())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        cx.files(move |files| {
            to_output(calculator::evaluate(&args.expression, &|| files.cancel.is_cancelled()))
        })
        .await
    }
}
