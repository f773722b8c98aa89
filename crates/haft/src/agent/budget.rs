//! Keeping a conversation within its budget of tokens.

use std::sync::Arc;

use super::Message;
use crate::{Content, Error, Result, Spec};

/// Sizes here are in bytes. This many make a token, until a provider's count shows that fewer do.
const BYTES_PER_TOKEN: f64 = 4.0;

/// What the markup around a message weighs, and what an image does: providers scale them down.
const MESSAGE_BYTES: usize = 32;
const IMAGE_BYTES: usize = 6400;

const DROPPED: &str = "[This output was dropped to save room. Call again if you need it.]";
const CUT: &str = "\n[The rest was dropped to save room. Ask for less at a time.]";
const GAP: &str = "[Some of your earlier turns were dropped here to save room.]";

pub(super) struct Budget {
    /// The most that one request may have.
    tokens: usize,
    /// The size of the system prompt and the tools, which every request has.
    fixed: usize,
    /// From 1 to [`BYTES_PER_TOKEN`], by the provider's last count.
    bytes_per_token: f64,
}

impl Budget {
    pub(super) fn new(tokens: usize, system: &str, tools: &[Arc<Spec>]) -> Budget {
        let tools = tools.iter().map(|spec| {
            spec.name().len() + spec.description().len() + spec.schema().to_string().len()
        });
        let fixed = system.len() + tools.sum::<usize>();
        Budget { tokens, fixed, bytes_per_token: BYTES_PER_TOKEN }
    }

    /// Learns from the provider's count of a request with these messages.
    pub(super) fn calibrate(&mut self, messages: &[Message], tokens: u64) {
        if tokens > 0 {
            let measured = self.size(messages) as f64 / tokens as f64;
            self.bytes_per_token = measured.clamp(1.0, BYTES_PER_TOKEN);
        }
    }

    /// Lowers the budget for good, since the model refused these messages as too long.
    pub(super) fn shrink(&mut self, messages: &[Message]) {
        let conversation = self.size(messages) - self.fixed;
        self.tokens = self.in_tokens(self.fixed + conversation / 3 * 2);
    }

    /// Drops what it takes for `messages` to fit, and says how many tokens that was.
    ///
    /// Old results go first, then old turns, and last the ends of the results that the model has
    /// yet to see. What the user said always stays.
    pub(super) fn fit(&self, messages: &mut Vec<Message>) -> Result<usize> {
        let most = (self.tokens as f64 * self.bytes_per_token) as usize;
        let before = self.size(messages);
        if before <= most {
            return Ok(0);
        }
        // Any change to the past spoils the provider's cache, so this makes room for a while.
        let target = most - most.saturating_sub(self.fixed) / 4;
        drop_results(messages, before - target);
        if self.size(messages) > most {
            // Turns are worth nothing if they go to make room for results that are cut anyway.
            let share = most.saturating_sub(self.fixed) / 2;
            let latest = latest_turn(messages);
            let unseen: usize = messages[latest..].iter().skip(1).map(weigh).sum();
            let excess = self.size(messages) - target;
            drop_turns(messages, excess.saturating_sub(unseen.saturating_sub(share)));
        }
        let excess = self.size(messages).saturating_sub(most);
        if excess > 0 {
            cut_results(messages, excess);
        }
        match self.size(messages) {
            after if after <= most => Ok(self.in_tokens(before.saturating_sub(after))),
            after => Err(Error::limit(format!(
                "The task, the tools and the last reply take about {} tokens, and the budget is {}. \
                 Raise the limit `context_tokens`, or give a shorter task or fewer tools.",
                self.in_tokens(after),
                self.tokens
            ))),
        }
    }

    fn size(&self, messages: &[Message]) -> usize {
        self.fixed + messages.iter().map(weigh).sum::<usize>()
    }

    fn in_tokens(&self, bytes: usize) -> usize {
        (bytes as f64 / self.bytes_per_token) as usize
    }
}

fn weigh(message: &Message) -> usize {
    let rest: usize = match message {
        Message::User { .. } => 0,
        Message::Assistant { reply } => {
            let values = reply.calls.iter().map(|call| &call.arguments).chain(&reply.reasoning);
            values.map(|value| MESSAGE_BYTES + value.to_string().len()).sum()
        }
        Message::Tool { content, .. } => {
            let weigh = |part: &Content| match part {
                Content::Resource { bytes, .. } if str::from_utf8(bytes).is_ok() => bytes.len(),
                Content::Image { .. } => IMAGE_BYTES,
                _ => MESSAGE_BYTES,
            };
            content.iter().map(weigh).sum()
        }
    };
    MESSAGE_BYTES + message.text().len() + rest
}

/// Where the last task or reply is. The model has not seen the results after it.
fn latest_turn(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| !matches!(message, Message::Tool { .. })).unwrap_or(0)
}

fn drop_results(messages: &mut [Message], mut excess: usize) {
    let latest = latest_turn(messages);
    for message in &mut messages[..latest] {
        let saving = weigh(message).saturating_sub(MESSAGE_BYTES + DROPPED.len());
        if let Message::Tool { text, content, .. } = message
            && saving > 0
            && excess > 0
        {
            *text = DROPPED.to_owned();
            *content = Vec::new();
            excess = excess.saturating_sub(saving);
        }
    }
}

/// Drops the oldest replies, each with all its results, and marks where the first of them was.
fn drop_turns(messages: &mut Vec<Message>, mut excess: usize) {
    let latest = messages.split_off(latest_turn(messages));
    let mut is_marked = messages.iter().any(|message| message.text() == GAP);
    let mut is_dropping = false;
    for message in std::mem::take(messages) {
        match message {
            Message::User { .. } => is_dropping = false,
            Message::Assistant { .. } => is_dropping = excess > 0,
            Message::Tool { .. } => {}
        }
        if !is_dropping {
            messages.push(message);
            continue;
        }
        excess = excess.saturating_sub(weigh(&message));
        if !std::mem::replace(&mut is_marked, true) {
            messages.push(Message::user(GAP));
        }
    }
    messages.extend(latest);
}

/// Cuts the latest results to equal shares of their room. What a short one leaves goes to the rest.
fn cut_results(messages: &mut [Message], excess: usize) {
    let latest = latest_turn(messages);
    let mut results: Vec<&mut Message> = messages[latest..].iter_mut().skip(1).collect();
    results.sort_by_key(|result| weigh(result));
    let mut room = results.iter().map(|result| weigh(result)).sum::<usize>().saturating_sub(excess);
    for (left, result) in (1..=results.len()).rev().zip(results) {
        let share = room / left;
        if weigh(result) > share
            && let Message::Tool { text, content, .. } = result
        {
            text.truncate(
                text.floor_char_boundary(share.saturating_sub(MESSAGE_BYTES + CUT.len())),
            );
            text.push_str(CUT);
            content.clear();
        }
        room = room.saturating_sub(weigh(result));
    }
}
