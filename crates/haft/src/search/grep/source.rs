//! One file as lines of UTF-8, which can be searched more than once.

use std::io::{self, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink};
use haft_extract::is_binary;

use crate::{
    Cancel, Error, Result,
    search::{
        format::{Utf8Check, is_utf32},
        text::terminator,
    },
    store::Reader,
    workspace::Seen,
};

/// How a search wants its files read.
#[derive(Clone, Copy)]
pub(super) struct Decoding {
    /// For a file that has no byte-order mark.
    pub(super) encoding: &'static Encoding,
    /// Whether a CR ends a line in a file that has no LF. Not for a pattern that looks for one.
    pub(super) cr_ends_lines: bool,
    /// Whether to find out if each file is UTF-8.
    pub(super) checks_utf8: bool,
}

pub(super) struct Source<'a> {
    file: Reader,
    /// The start of the file, with any mark.
    pub(super) head: &'a [u8],
    /// Whether there is no more to search than that.
    pub(super) ends_with_head: bool,
    /// Whether the file has been read past it.
    has_moved: bool,
    /// With the encoding that the file is being read in.
    decoding: Decoding,
    /// The length of its byte-order mark.
    mark: usize,
    has_cr_endings: bool,
    pub(super) is_binary: bool,
    /// What the latest search made of the bytes.
    check: Utf8Check,
    cancel: &'a Cancel,
}

impl<'a> Source<'a> {
    pub(super) fn open(
        mut file: Reader,
        buffer: &'a mut [u8],
        decoding: Decoding,
        cancel: &'a Cancel,
    ) -> Result<Source<'a>> {
        let size = file.metadata().size();
        let mut filled = 0;
        // Knowing the size saves the read that would only find the end.
        while filled < buffer.len() && (size == 0 || (filled as u64) < size) {
            match file.read(&mut buffer[filled..])? {
                0 => break,
                more => filled += more,
            }
        }
        let head = &buffer[..filled];
        if is_utf32(head) {
            return Err(Error::invalid("the file is UTF-32. Convert it first, with iconv."));
        }
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((decoding.encoding, 0));
        let mut source = Source {
            file,
            head,
            ends_with_head: filled < buffer.len(),
            has_moved: false,
            decoding,
            mark,
            has_cr_endings: false,
            is_binary: false,
            check: Utf8Check::default(),
            cancel,
        };
        source.read_as(encoding)?;
        Ok(source)
    }

    /// Has the searches that follow take the file for `encoding`.
    pub(super) fn read_as(&mut self, encoding: &'static Encoding) -> io::Result<()> {
        self.decoding.encoding = encoding;
        let decoded;
        let mut sample = self.head;
        if !encoding.is_ascii_compatible() {
            decoded = encoding.decode_without_bom_handling(sample).0;
            sample = decoded.as_bytes();
        }
        self.is_binary = is_binary(sample);
        self.has_cr_endings = self.decoding.cr_ends_lines
            && !self.is_binary
            && terminator(sample) == b'\r'
            && !self.has_a_late_line_feed()?;
        Ok(())
    }

    /// `read` looks at the whole of a file of ordinary size before it counts lines by CR.
    fn has_a_late_line_feed(&mut self) -> io::Result<bool> {
        let is_ordinary = self.size() <= Seen::MAX_HASHED as u64;
        if self.ends_with_head || !is_ordinary || self.encoding() != UTF_8 {
            return Ok(false);
        }
        self.seek_past_head()?;
        let mut rest = Vec::new();
        self.file.by_ref().take(Seen::MAX_HASHED as u64).read_to_end(&mut rest)?;
        Ok(rest.contains(&b'\n'))
    }

    fn seek_past_head(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_moved, true) {
            self.file.seek(SeekFrom::Start(self.head.len() as u64))?;
        }
        Ok(())
    }

    pub(super) fn size(&self) -> u64 {
        self.file.metadata().size()
    }

    pub(super) fn encoding(&self) -> &'static Encoding {
        self.decoding.encoding
    }

    /// Whether it has a byte-order mark, which counts for more than any `encoding`.
    pub(super) fn is_marked(&self) -> bool {
        self.mark > 0
    }

    /// Whether the bytes are UTF-8. It is known after a search that has checked them to the end.
    pub(super) fn is_utf8(&self) -> bool {
        self.check.is_valid()
    }

    pub(super) fn search(
        &mut self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        sink: impl Sink<Error = io::Error>,
    ) -> io::Result<()> {
        let Decoding { encoding, checks_utf8, .. } = self.decoding;
        let head = &self.head[self.mark..];
        self.check = Utf8Check::default();
        if checks_utf8 {
            self.check.add(head);
        }
        if self.ends_with_head && encoding == UTF_8 && !self.has_cr_endings {
            return searcher.search_slice(matcher, head, sink);
        }

        let mut bytes: Box<dyn Read + '_> = Box::new(head);
        if !self.ends_with_head {
            self.seek_past_head()?;
            let check = checks_utf8.then_some(&mut self.check);
            bytes = Box::new(head.chain(Tail { file: &mut self.file, check, cancel: self.cancel }));
        }
        if encoding != UTF_8 {
            let mut decoder = DecodeReaderBytesBuilder::new();
            bytes = Box::new(decoder.encoding(Some(encoding)).bom_sniffing(false).build(bytes));
        }
        if self.has_cr_endings {
            bytes = Box::new(CrToLf(bytes));
        }
        searcher.search_reader(matcher, bytes, sink)
    }
}

/// What follows the head of a file.
struct Tail<'a> {
    file: &'a mut Reader,
    check: Option<&'a mut Utf8Check>,
    cancel: &'a Cancel,
}

impl Read for Tail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        let length = self.file.read(buffer)?;
        if let Some(check) = &mut self.check {
            check.add(&buffer[..length]);
        }
        Ok(length)
    }
}

struct CrToLf<R>(R);

impl<R: Read> Read for CrToLf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        for byte in buffer[..length].iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
        Ok(length)
    }
}
