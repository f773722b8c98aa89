//! Which images go when a model refuses a request on their account.
//!
//! No API says beforehand whether a model can see, or how many images it takes, and few say which
//! one was at fault.

use super::{Message, budget::latest_turn};
use crate::Content;

const DROPPED: &str = "\n[An image was dropped here, because a request with it was refused.]";

/// Drops the images that the model has already seen or, with none of those, the larger half of the
/// new ones. Says how many went.
pub(super) fn drop_some(messages: &mut [Message]) -> usize {
    let (seen, new) = messages.split_at_mut(latest_turn(messages));
    match drop_from(seen, 0) {
        0 => {
            let mut sizes: Vec<usize> = new.iter().flat_map(sizes).collect();
            sizes.sort_unstable();
            sizes.get(sizes.len() / 2).map_or(0, |&median| drop_from(new, median))
        }
        dropped => dropped,
    }
}

#[cfg(feature = "providers")]
pub(super) fn has_any(message: &Message) -> bool {
    sizes(message).next().is_some()
}

/// The size of each image in a message.
fn sizes(message: &Message) -> impl Iterator<Item = usize> {
    let content: &[Content] = match message {
        Message::Tool { content, .. } => content,
        _ => &[],
    };
    content.iter().filter(|part| is_image(part)).map(|image| image.bytes().len())
}

/// Drops each image of at least `bytes`.
fn drop_from(messages: &mut [Message], bytes: usize) -> usize {
    let mut dropped = 0;
    for message in messages {
        if let Message::Tool { text, content, .. } = message {
            let before = content.len();
            content.retain(|part| !is_image(part) || part.bytes().len() < bytes);
            text.push_str(&DROPPED.repeat(before - content.len()));
            dropped += before - content.len();
        }
    }
    dropped
}

fn is_image(part: &Content) -> bool {
    matches!(part, Content::Image { .. })
}
