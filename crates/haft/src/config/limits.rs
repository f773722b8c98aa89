//! `[limits]`.

use serde::Deserialize;

use super::values::Seconds;
use crate::Limits;

/// Declares a key for each of the [`Limits`]. A value is checked as it is read, so that an error
/// can name its line.
macro_rules! limit_keys {
    (counts: $($count:ident),*; times: $($time:ident),* $(;)?) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct LimitKeys {
            $($count: Option<count::$count>,)*
            $($time: Option<Seconds>,)*
        }

        #[allow(non_camel_case_types, reason = "each type is named after its key")]
        mod count {
            $(#[derive(serde::Deserialize)]
            #[serde(try_from = "i64")]
            pub(super) struct $count(pub(super) usize);

            impl TryFrom<i64> for $count {
                type Error = crate::Error;

                fn try_from(value: i64) -> crate::Result<$count> {
                    let value = value.try_into().map_err(|_| crate::Error::invalid("it cannot be negative"))?;
                    crate::Limits { $count: value, ..Default::default() }.check().map(|()| $count(value))
                }
            })*
        }

        impl LimitKeys {
            pub(super) fn apply(self, limits: &mut Limits) {
                // No `..`, so that a new limit cannot be left without a key.
                *limits = Limits {
                    $($count: self.$count.map_or(limits.$count, |value| value.0),)*
                    $($time: self.$time.map_or(limits.$time, |value| value.0),)*
                };
            }
        }
    };
}

limit_keys! {
    counts: command_bytes, command_memory_bytes, command_processes, log_bytes, jobs,
        imported_bytes,
        response_bytes, redirects, page_chars, page_cache_bytes,
        agent_turns, context_tokens, model_retries, helpers, helper_depth,
        output_bytes, output_lines, line_chars, media_bytes, argument_bytes, write_bytes,
        upload_bytes, file_bytes, entries, index_bytes, saved_bytes, journal_bytes, undo_file_bytes,
        concurrent_calls, pending_calls, call_depth;
    times: timeout, reply_time, approval_timeout, callback_timeout, request_timeout, page_cache_time;
}
