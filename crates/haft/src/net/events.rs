//! Reading server-sent events.

use std::time::Duration;

/// The state of one stream, which lasts through reconnections.
#[derive(Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    /// Whether the last line ended with a carriage return, whose line feed may follow.
    after_return: bool,
    /// It counts only once its event is complete.
    id: Option<String>,
    pub(crate) last_id: Option<String>,
    /// How long the server wants us to wait before we reconnect.
    pub(crate) retry: Option<Duration>,
}

impl Events {
    /// Takes the next bytes, and gives the data of each event that they complete.
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { break };
            self.after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            if let Some(data) = self.end_line() {
                complete.push(data);
            }
        }
        complete
    }

    /// How many bytes of an unfinished event are held. The caller sets the limit.
    pub(crate) fn pending(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// Drops an event that was cut short.
    pub(crate) fn reconnected(&mut self) {
        *self = Events { last_id: self.last_id.take(), retry: self.retry, ..Events::default() };
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            return Some(std::mem::take(&mut self.data)).filter(|d| !d.trim_ascii().is_empty());
        }
        let (field, rest) = line.split_at(memchr::memchr(b':', &line)?);
        let value = rest[1..].strip_prefix(b" ").unwrap_or(&rest[1..]);
        let text = || str::from_utf8(value).ok();
        match field {
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"id" => self.id = text().map(str::to_owned),
            b"retry" => self.retry = Some(Duration::from_millis(text()?.parse().ok()?)),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_arrive() {
        let stream =
            b": hi\r\nid: 1\r\nretry: 50\r\ndata:\r\n\r\ndata: a\rdata:b\r\rid: 2\ndata: cut";
        for length in 1..=stream.len() {
            let mut events = Events::default();
            let all: Vec<_> = stream.chunks(length).flat_map(|c| events.feed(c)).collect();
            assert_eq!(all, [b"a\nb\n"], "in chunks of {length}");
            assert_eq!(events.last_id.as_deref(), Some("1"));
            assert_eq!(events.retry, Some(Duration::from_millis(50)));
        }
    }
}
