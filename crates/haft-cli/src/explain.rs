//! `haft explain`

use std::io;

use crate::{Failure, Result, Setup, request::Request, show, usage};

pub(crate) fn run(setup: &Setup, request: &Request) -> Result {
    setup.check_root()?;
    let runtime = setup.builder()?.call_unlisted(true).build().map_err(usage)?;
    setup.block_on(setup.imports.start_for(&runtime, &request.tool))?;
    let call = request.call(&runtime)?;
    let explanation = setup.block_on(runtime.explain(call)).map_err(|error| {
        match runtime.tool(&request.tool) {
            Some(_) => Failure::from(error),
            None => usage(error),
        }
    })?;
    if request.json {
        return show(io::stdout(), &serde_json::json!(explanation).to_string());
    }

    let mut text = String::from("Effects:\n");
    text.extend(explanation.effects.iter().map(|effect| format!("  {effect}\n")));
    if explanation.effects.iter().len() == 0 {
        text += "  none\n";
    }
    text += &format!("Decision: {}\n", explanation.decision);
    text.extend(
        explanation.reasons.iter().chain(&explanation.remedy).map(|reason| format!("  {reason}\n")),
    );
    if let Some(preview) = &explanation.preview {
        text += "Preview:\n";
        text.extend(preview.lines().map(|line| format!("  {line}\n")));
    }
    show(io::stdout(), &text)
}
