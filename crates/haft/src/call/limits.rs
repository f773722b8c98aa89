use std::time::Duration;

const MIB: usize = 1 << 20;

/// The sizes, counts and times that bound a call.
///
/// ```
/// let mut limits = haft::Limits::default();
/// limits.output_bytes = 8_000;
/// let builder = haft::Runtime::builder().limits(limits);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of text in a result, notes included: 50,000. The rest is saved to a file.
    pub output_bytes: usize,
    /// Lines of text in a result, not counting notes: 2,000.
    pub output_lines: usize,
    /// Bytes of text in a command's result: 16,000. The rest is in its log.
    pub command_bytes: usize,
    /// Bytes of memory for one command with all its children. With 0, the default, it is three
    /// quarters of what the machine or its container has. `/tmp` holds half as much.
    pub command_memory_bytes: usize,
    /// Processes that one command may have at once. With 0, the default, it is 2,048, or half of
    /// what the machine or its container allows if that is fewer.
    pub command_processes: usize,
    /// Bytes of one command's log: 32 MiB. A job is stopped there, and other logs lose their middle.
    pub log_bytes: usize,
    /// Jobs that one caller may have running: 32.
    pub jobs: usize,
    /// Characters that `read` shows of one line: 2,000.
    pub line_chars: usize,
    /// Bytes of one image, sound or other attachment in a result: 5 MiB.
    pub media_bytes: usize,
    /// Bytes of text in a call's arguments: 32 MiB.
    pub argument_bytes: usize,
    /// Bytes that one call may add to a file: 10 MiB. Copying is not limited.
    pub write_bytes: usize,
    /// Bytes of a file that a program writes through an SDK: 2 GiB.
    pub upload_bytes: usize,
    /// Bytes of a file that is loaded whole, as for an edit: 256 MiB.
    pub file_bytes: usize,
    /// Entries that one call may list, find, copy, move or delete: 1,000,000.
    pub entries: usize,
    /// Bytes of memory for the index that speeds up searches of large trees: 256 MiB. With 0 there
    /// is none. Only the runtime's value counts, and not a tool's own.
    pub index_bytes: usize,
    /// Bytes of saved output kept for each caller, after which the oldest goes: 128 MiB.
    pub saved_bytes: usize,
    /// Bytes of the journal and of all saved output together, after which the oldest goes: 2 GiB.
    /// Commands' package caches may hold as much again.
    pub journal_bytes: usize,
    /// Bytes of a file that is saved so that a change to it can be undone: 2 GiB, as far as the
    /// journal has room. Losing a larger one needs approval.
    pub undo_file_bytes: usize,
    /// Bytes of the body of an HTTP response, before and after it is decompressed: 20 MiB.
    pub response_bytes: usize,
    /// Redirects that one HTTP request follows: 10.
    pub redirects: usize,
    /// How long one HTTP request may take, with its redirects and its body: 30 seconds.
    pub request_timeout: Duration,
    /// Characters of a page that `fetch` gives if the call names no number: 20,000.
    pub page_chars: usize,
    /// Bytes of pages that `fetch` keeps for each caller, after which the oldest goes: 32 MiB.
    pub page_cache_bytes: usize,
    /// How long `fetch` keeps a page for the calls that read on in it: 10 minutes.
    pub page_cache_time: Duration,
    /// Bytes of imported tools' definitions that are listed: 24,000. The servers that do not fit
    /// are held back behind a search tool.
    pub imported_bytes: usize,
    /// How long a tool may run, and how long a call may wait for earlier ones: 2 minutes.
    pub timeout: Duration,
    /// How long an MCP client waits for a command: 50 seconds, since many give up at 60. After
    /// that the command goes on as a job, if the `job` tool is offered.
    pub reply_time: Duration,
    /// How long a reviewer has to answer: 10 minutes.
    pub approval_timeout: Duration,
    /// How long a policy or a store that is written with an SDK has to answer: 30 seconds.
    pub callback_timeout: Duration,
    /// Calls that run at once: 64. The rest wait.
    pub concurrent_calls: usize,
    /// Calls that may be running or waiting: 10,000. More are refused.
    pub pending_calls: usize,
    /// How deep calls may nest through [`Cx::call`](crate::Cx::call): 16.
    pub call_depth: usize,
    /// Replies that an agent or a helper gets from its model for one task: 50.
    pub agent_turns: usize,
    /// Tokens of conversation that an agent sends, after which old tool output goes: 100,000.
    pub context_tokens: usize,
    /// Times that one request to a model is repeated after a rate limit or a passing fault: 5.
    pub model_retries: usize,
    /// Helpers that one caller may have at work, nested ones included: 16. More are refused.
    pub helpers: usize,
    /// How deep helpers may nest: 4.
    pub helper_depth: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            output_bytes: 50_000,
            output_lines: 2_000,
            command_bytes: 16_000,
            command_memory_bytes: 0,
            command_processes: 0,
            log_bytes: 32 * MIB,
            jobs: 32,
            line_chars: 2_000,
            media_bytes: 5 * MIB,
            argument_bytes: 32 * MIB,
            write_bytes: 10 * MIB,
            upload_bytes: 2048 * MIB,
            file_bytes: 256 * MIB,
            entries: 1_000_000,
            index_bytes: 256 * MIB,
            saved_bytes: 128 * MIB,
            journal_bytes: 2048 * MIB,
            undo_file_bytes: 2048 * MIB,
            response_bytes: 20 * MIB,
            redirects: 10,
            request_timeout: Duration::from_secs(30),
            page_chars: 20_000,
            page_cache_bytes: 32 * MIB,
            page_cache_time: Duration::from_secs(600),
            imported_bytes: 24_000,
            timeout: Duration::from_secs(120),
            reply_time: Duration::from_secs(50),
            approval_timeout: Duration::from_secs(600),
            callback_timeout: Duration::from_secs(30),
            concurrent_calls: 64,
            pending_calls: 10_000,
            call_depth: 16,
            agent_turns: 50,
            context_tokens: 100_000,
            model_retries: 5,
            helpers: 16,
            helper_depth: 4,
        }
    }
}

impl Limits {
    /// How much of a command's output one result can hold.
    pub(crate) fn command_room(&self) -> usize {
        self.command_bytes.min(self.output_bytes)
    }

    /// Refuses limits under which no call could work.
    pub(crate) fn check(&self) -> crate::Result<()> {
        let floors = [
            // A cut must leave room for the note that announces it.
            ("output_bytes", self.output_bytes, 1000),
            ("command_bytes", self.command_bytes, 1000),
            ("journal_bytes", self.journal_bytes, 256 << 10),
            ("output_lines", self.output_lines, 1),
            ("line_chars", self.line_chars, 1),
            ("page_chars", self.page_chars, 1),
            ("concurrent_calls", self.concurrent_calls, 1),
            ("pending_calls", self.pending_calls, 1),
            ("agent_turns", self.agent_turns, 1),
            ("context_tokens", self.context_tokens, 1),
        ];
        match floors.into_iter().find(|&(_, value, floor)| value < floor) {
            Some((name, _, floor)) => {
                Err(crate::Error::invalid(format!("The limit `{name}` must be at least {floor}.")))
            }
            None => Ok(()),
        }
    }

    /// The bytes of text that a tool can return with room left for its notes.
    #[allow(dead_code, reason = "for the tools that give pages")]
    pub(crate) fn body_bytes(&self) -> usize {
        self.output_bytes - (self.output_bytes / 2).min(800)
    }
}
