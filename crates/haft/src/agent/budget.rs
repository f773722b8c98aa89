//! Keeping a conversation within its budget of tokens.

use std::{collections::HashSet, sync::Arc};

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

/// The tool whose results are instructions, which the model must not lose.
const SKILL_TOOL: &str = "activate_skill";

/// How many tokens a request has, by our estimate, and the most that any will have.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "providers"), allow(dead_code, reason = "for Ollama"))]
pub(super) struct Size {
    pub(super) tokens: usize,
    pub(super) most: usize,
}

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

    pub(super) fn measure(&self, messages: &[Message]) -> Size {
        Size { tokens: self.in_tokens(self.size(messages)), most: self.tokens }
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
    /// yet to see. What the user said always stays, and so does the text of a skill.
    pub(super) fn fit(&self, messages: &mut Vec<Message>) -> Result<usize> {
        let most = (self.tokens as f64 * self.bytes_per_token) as usize;
        let before = self.size(messages);
        if before <= most {
            return Ok(0);
        }
        // Any change to the past spoils the provider's cache, so this frees half of the room.
        let room = most.saturating_sub(self.fixed);
        let target = most - room / 2;
        drop_results(messages, before - target);
        // Turns go too if the next trim would otherwise come soon.
        if self.size(messages) > most - room / 4 {
            // They are worth nothing if they go to make room for results that are cut anyway.
            let latest = latest_turn(messages);
            let unseen: usize = messages[latest..].iter().skip(1).map(weigh).sum();
            let excess = self.size(messages) - target;
            drop_turns(messages, excess.saturating_sub(unseen.saturating_sub(room / 4)));
        }
        let excess = self.size(messages).saturating_sub(most);
        if excess > 0 {
            cut_results(messages, excess);
        }
        match self.size(messages) {
            after if after <= most => Ok(self.in_tokens(before.saturating_sub(after))),
            after => Err(Error::limit(format!(
                "The task, the tools, any skills and the last reply take about {} tokens, and the \
                 budget is {}. Raise the limit `context_tokens`, or give a shorter task or fewer tools.",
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
        Message::Assistant { reply } => match &reply.original {
            Some(original) => return original.bytes,
            None => {
                reply.calls.iter().map(|it| MESSAGE_BYTES + it.arguments.to_string().len()).sum()
            }
        },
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
pub(super) fn latest_turn(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| !matches!(message, Message::Tool { .. })).unwrap_or(0)
}

/// The places of the skills that were activated. Of one that was activated twice, the later.
fn skills(messages: &[Message]) -> Vec<usize> {
    let mut seen = HashSet::new();
    let is_skill = |&place: &usize| match &messages[place] {
        Message::Tool { tool, ok: true, text, .. } if tool == SKILL_TOOL => {
            text != DROPPED && seen.insert(text)
        }
        _ => false,
    };
    (0..messages.len()).rev().filter(is_skill).collect()
}

fn drop_results(messages: &mut [Message], mut excess: usize) {
    let latest = latest_turn(messages);
    let skills = skills(messages);
    for (place, message) in messages[..latest].iter_mut().enumerate() {
        let saving = weigh(message).saturating_sub(MESSAGE_BYTES + DROPPED.len());
        if let Message::Tool { text, content, .. } = message
            && saving > 0
            && excess > 0
            && !skills.contains(&place)
        {
            *text = DROPPED.to_owned();
            *content = Vec::new();
            excess = excess.saturating_sub(saving);
        }
    }
}

/// Drops the oldest replies, each with all its results, and marks where the first of them was.
fn drop_turns(messages: &mut Vec<Message>, mut excess: usize) {
    let skills = skills(messages);
    let latest = messages.split_off(latest_turn(messages));
    let mut is_marked = messages.iter().any(|message| message.text() == GAP);
    let mut is_dropping = false;
    for (place, message) in std::mem::take(messages).into_iter().enumerate() {
        match &message {
            Message::User { .. } => is_dropping = false,
            Message::Assistant { reply } => {
                let results = place + 1..=place + reply.calls.len();
                is_dropping = excess > 0 && !skills.iter().any(|skill| results.contains(skill));
            }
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
    let skills = skills(messages);
    let results = messages.iter_mut().enumerate().skip(latest + 1);
    let results = results.filter(|(place, _)| !skills.contains(place));
    let mut results: Vec<&mut Message> = results.map(|(_, result)| result).collect();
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
