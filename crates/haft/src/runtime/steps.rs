use crate::SharedTool;

/// The tools that a pipeline calls. They are found when the runtime is built, and a call then names
/// one by its position, so nothing that a model writes can reach a tool that is not listed.
#[derive(Clone, Default)]
pub(crate) struct Steps {
    pub(crate) names: Vec<String>,
    /// Tools that only these steps can use. They come before the runtime's of the same name.
    pub(crate) own: Vec<SharedTool>,
}
