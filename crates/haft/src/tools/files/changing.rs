//! What the tools that change files have in common.

use std::{marker::PhantomData, sync::Arc};

use haft::{Cx, Effects, FileTree, Output, Plan, Result, SharedTool, Spec, Tool, store::Kind};
use serde::de::DeserializeOwned;

/// The arguments of a tool that does nothing but change files.
///
/// One function serves the preview and the run, so what a reviewer sees is what happens.
pub(super) trait Change: DeserializeOwned + Send + Sync + 'static {
    fn spec() -> Spec;
    fn effects(&self) -> Result<Effects>;
    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output>;
}

pub(super) struct Changing<C> {
    change: PhantomData<C>,
}

impl<C: Change> Changing<C> {
    pub(super) fn tool() -> SharedTool {
        SharedTool::new(Changing::<C> { change: PhantomData })
    }
}

impl<C: Change> Tool for Changing<C> {
    type Args = Arc<C>;

    fn spec(&self) -> Spec {
        C::spec().with_needs_writable(true)
    }

    fn effects(&self, change: &Arc<C>) -> Result<Effects> {
        change.effects()
    }

    async fn preview(&self, change: &Arc<C>, cx: &Cx) -> Result<Output> {
        let change = change.clone();
        cx.preview(move |plan| change.plan(plan)).await
    }

    async fn run(&self, change: Arc<C>, cx: &Cx) -> Result<Output> {
        cx.change(move |plan| change.plan(plan)).await
    }
}

/// Names a tree in a result, with the size of a folder: `notes.md`, or `src (3 files)`.
pub(super) fn describe(tree: &FileTree, plan: &Plan<'_>) -> String {
    let name = plan.show(tree.path());
    match (tree.kind(), tree.file_count()) {
        (Kind::Folder, 1) => format!("{name} (1 file)"),
        (Kind::Folder, files) => format!("{name} ({files} files)"),
        _ => name,
    }
}
