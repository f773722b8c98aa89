//! Saying which calls to undo.

/// Which calls to undo, or to show the diff of.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Undo {
    pub(crate) which: Which,
    pub(crate) force: bool,
    /// Only this caller's calls are considered.
    pub(crate) caller: Option<String>,
    /// Without an id, only the calls of this conversation are. The inner `None` is the unnamed one.
    pub(crate) conversation: Option<Option<String>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Which {
    #[default]
    Last,
    Call(String),
    Since(String),
    Turn(String),
    Conversation,
}

impl Undo {
    /// The last change that has not been undone, and is not itself an undo.
    pub fn last() -> Undo {
        Undo::default()
    }

    /// The latest call with this id, along with the calls that it made. Four characters or more of
    /// an id are enough.
    pub fn call(id: impl Into<String>) -> Undo {
        Undo { which: Which::Call(id.into()), ..Undo::default() }
    }

    /// That call and every later one.
    pub fn since(id: impl Into<String>) -> Undo {
        Undo { which: Which::Since(id.into()), ..Undo::default() }
    }

    /// All the calls of a [turn](crate::Call::with_turn). If several conversations have a turn of
    /// that name, it is the one that changed something last.
    pub fn turn(name: impl Into<String>) -> Undo {
        Undo { which: Which::Turn(name.into()), ..Undo::default() }
    }

    /// All the calls of a [conversation](crate::Call::with_conversation).
    pub fn conversation(name: impl Into<String>) -> Undo {
        Undo::last_conversation().in_conversation(name)
    }

    /// All the calls of the conversation that changed something last.
    pub fn last_conversation() -> Undo {
        Undo { which: Which::Conversation, ..Undo::default() }
    }

    /// Looks for the [last change](Undo::last) or the [turn](Undo::turn) in one conversation only.
    pub fn in_conversation(mut self, name: impl Into<String>) -> Undo {
        self.conversation = Some(Some(name.into()));
        self
    }

    /// Sets whether to go ahead where a file has changed since, its old content is gone, or the
    /// changes may be someone else's.
    pub fn force(mut self, yes: bool) -> Undo {
        self.force = yes;
        self
    }
}
