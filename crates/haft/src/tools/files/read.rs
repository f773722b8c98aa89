use std::{
    fmt::Write,
    io::{BufRead, BufReader, Cursor, Read as _, Seek, SeekFrom},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    image,
    lines::{self, BUFFER, Lines},
    text::{Codec, Document, endings},
};
use crate::{
    Cx, Effects, Error, ErrorKind, Files, Limits, Output, Result, Spec, Tool,
    store::{Kind, Reader},
    wording::{count, size},
    workspace::Seen,
};

pub(super) struct Read;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    path: String,
    /// The first line, from 1. A negative one counts from the end.
    offset: Option<i64>,
    /// The most lines to return, 2000 by default.
    #[schemars(range(min = 1))]
    limit: Option<u64>,
    /// The character at which to continue a line that was cut.
    column: Option<usize>,
    /// Start each line with its number and a tab.
    #[serde(default)]
    line_numbers: bool,
    /// For a file that is not UTF-8, such as `latin1`.
    encoding: Option<String>,
    end_line: Option<u64>,
    tail: Option<u32>,
}

impl Tool for Read {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Reads lines of a text file, or shows an image. A note in brackets says \
                           how to get whatever was left out.";
        super::reading_spec::<Args>("read", description)
            .with_guidance("Read a file before you change it. In a large one, grep first and read around the match.")
            .with_aliases("offset", &["start_line", "line"])
            .with_aliases("limit", &["max_lines", "lines", "head"]).with_unlisted(&["end_line", "tail"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().read(&args.path))
    }

    async fn run(&self, mut args: Args, cx: &Cx) -> Result<Output> {
        args.offset = args.offset.or(args.tail.map(|lines| -i64::from(lines)));
        let first = args.offset.unwrap_or(1).max(1) as u64;
        args.limit =
            args.limit.or(args.end_line.map(|last| last.saturating_sub(first).saturating_add(1)));

        cx.files(move |files| {
            let path = files.readable(args.path.as_ref())?;
            let file = open_file(&path, files).map_err(|error| files.with_path(&path, error))?;
            let read = args.read(file, files);
            let (output, seen) = read.map_err(|error| files.with_path(&path, error))?;
            files.caller.see(&path, seen);
            Ok(output)
        })
        .await
    }
}

fn open_file(path: &std::path::Path, files: &Files) -> Result<Reader> {
    files.mounts().open(path).map_err(|error| match files.mounts().stat(path) {
        Ok(Some(found)) if found.kind() == Kind::Folder => {
            error.with_hint("Use ls to see what is in it.")
        }
        _ => error,
    })
}

/// How a file's bytes become lines.
#[derive(Clone, Copy)]
struct Format {
    codec: Codec,
    terminator: u8,
}

/// The number of a line, which counts from the end if the start of the file was never read.
#[derive(Clone, Copy)]
struct Position {
    line: i64,
    total: Option<u64>,
}

impl Args {
    fn read(&self, mut file: Reader, files: &Files) -> Result<(Output, Seen)> {
        let length = file.metadata().size();
        let stamp = Seen::stamp(file.metadata());
        // A file of ordinary size is taken whole, so that it can be known again by its content.
        let most = if length <= Seen::MAX_HASHED as u64 { Seen::MAX_HASHED + 1 } else { BUFFER };
        let mut head = Vec::with_capacity((length as usize + 1).min(most));
        file.by_ref().take(most as u64).read_to_end(&mut head)?;
        let whole = head.len() < most;
        let seen = if whole { Seen::content(&head) } else { stamp };

        if let Some(mime_type) = image::mime_type(&head[..head.len().min(BUFFER)]) {
            let limit = files.limits.media_bytes;
            if length > limit as u64 {
                let message =
                    format!("the image is {}, and the limit is {}.", size(length), size(limit));
                return Err(Error::new(ErrorKind::Limit, message));
            }
            file.read_to_end(&mut head)?;
            return Ok((image::show(mime_type, head)?, seen));
        }
        let codec = Codec::of(&head, self.encoding.as_deref())?;
        let terminator = if codec.is_utf8() {
            Document::reject_binary(&head).map(|()| endings::terminator(&head))?
        } else {
            let sample = codec.decode_lossy(&head[..head.len().min(BUFFER) & !1]);
            Document::reject_binary(sample.as_bytes())
                .map(|()| endings::terminator(sample.as_bytes()))?
        };
        let format = Format { codec, terminator };
        let output = if whole {
            let text = codec.is_utf8().then(|| str::from_utf8(&head[codec.bom.len()..]));
            match text {
                Some(Ok(text)) if self.takes_as_it_is(text, terminator, &files.limits) => {
                    Output::text(text)
                }
                _ => {
                    let invalid = matches!(text, Some(Err(_)));
                    self.page(&mut Cursor::new(head), format, true, invalid, files)?
                }
            }
        } else {
            self.page(&mut BufReader::with_capacity(BUFFER, file), format, false, false, files)?
        };
        Ok((output, seen))
    }

    /// Whether the page is sure to be the whole text, as it most often is.
    fn takes_as_it_is(&self, text: &str, terminator: u8, limits: &Limits) -> bool {
        let is_plain = self.offset.is_none() && self.column.is_none() && !self.line_numbers;
        // A line that is too wide would cover one of these.
        let mut halves = text.as_bytes().chunks_exact((width(limits) / 2).max(1));
        (is_plain && terminator == b'\n' && (1..=limits.body_bytes()).contains(&text.len()))
            && halves.all(|half| half.contains(&b'\n'))
            && memchr::memchr_iter(b'\n', text.as_bytes()).count() < self.most_lines(limits)
    }

    fn most_lines(&self, limits: &Limits) -> usize {
        self.limit.unwrap_or(u64::MAX).min(limits.output_lines as u64) as usize
    }

    fn page(
        &self,
        source: &mut (impl BufRead + Seek),
        format: Format,
        is_small: bool,
        invalid: bool,
        files: &Files,
    ) -> Result<Output> {
        let start = format.codec.bom.len() as u64;
        let offset = self.offset.filter(|&n| n != 0).unwrap_or(1);
        if offset < 0 && !is_small && !self.line_numbers && format.codec.is_utf8() {
            let (at, found) = lines::tail(
                source,
                start,
                offset.unsigned_abs(),
                format.terminator,
                &files.cancel,
            )?;
            let first = Position { line: -(found as i64), total: None };
            return self.show(open(source, at, format, files)?, first, invalid, files);
        }
        let total = if is_small || offset < 0 {
            Some(open(source, start, format, files)?.skip(u64::MAX)?)
        } else {
            None
        };
        let first = if offset < 0 {
            (total.unwrap_or(0) as i64).saturating_add(offset + 1).max(1)
        } else {
            offset
        };
        let mut lines = open(source, start, format, files)?;
        let before = lines.skip(first as u64 - 1)?;
        match (lines.at_end()?, before) {
            (true, 0) => Ok(Output::default().with_note("The file is empty.")),
            (true, _) => Err(Error::invalid(format!(
                "`offset` is past the end: it has {}.",
                count(before, "line")
            ))),
            _ => self.show(lines, Position { line: first, total }, invalid, files),
        }
    }

    fn show(
        &self,
        mut lines: Lines<'_, impl BufRead>,
        first: Position,
        mut invalid: bool,
        files: &Files,
    ) -> Result<Output> {
        let limits = &files.limits;
        let room = files.limits.body_bytes();
        let most = self.most_lines(limits);
        let width = width(limits);
        let mut text = String::new();
        let mut shown = 0;
        let mut cuts = Vec::new();
        let mut more = false;
        while !lines.at_end()? {
            let number = first.line + shown as i64;
            let before = text.len();
            let skip = if shown == 0 { self.column.unwrap_or(1).saturating_sub(1) } else { 0 };
            more = shown == most;
            if more {
                break;
            }
            let piece = lines.next(skip, width)?;
            if skip > 0 && piece.text.is_empty() {
                let length = count(piece.skipped, "character");
                return Err(Error::invalid(format!(
                    "`column` is past the end: line {number} has {length}."
                )));
            }
            if self.line_numbers {
                _ = write!(text, "{number}\t");
            }
            invalid |= str::from_utf8(&piece.text).is_err();
            text += &String::from_utf8_lossy(&piece.text);
            if piece.cut {
                text.push('…');
            }
            text += piece.ending;
            more = text.len() > room && shown > 0;
            if more {
                text.truncate(before);
                break;
            }
            if piece.cut {
                cuts.push((number, skip + width + 1));
            }
            shown += 1;
        }

        let mut output = Output::text(text);
        let next = first.line + shown as i64;
        if more {
            let total = first.total.map_or(String::new(), |total| format!(" of {total}"));
            // In a file that grows, counting from the end may run out of lines before the file does.
            let next_offset = if next == 0 { -1 } else { next };
            output.notes.push(format!(
                "Lines {} to {}{total}. Continue with offset={next_offset}.",
                first.line,
                next - 1
            ));
        }
        if let [(line, column), others @ ..] = &cuts[..] {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" Also cut: {}.", count(others.len(), "later line"))
            };
            output.notes.push(format!("Line {line} is cut at `…`: continue it with offset={line}, column={column}.{others}"));
        }
        if invalid {
            output.notes.push("The file is not valid UTF-8, and other bytes show as \u{fffd}. Pass `encoding`, such as \"latin1\".".into());
        }
        Ok(output)
    }
}

/// Characters of one line. It must fit in a result, even if each takes the most bytes.
fn width(limits: &Limits) -> usize {
    /// Room for a line's number, its ending and the mark of a cut.
    const OVERHEAD: usize = 32;

    limits.line_chars.min((limits.body_bytes() - OVERHEAD) / char::MAX.len_utf8())
}

/// The lines of a file from the byte at `start`, as UTF-8.
fn open<'a>(
    source: &'a mut (impl BufRead + Seek),
    start: u64,
    format: Format,
    files: &'a Files,
) -> Result<Lines<'a, Box<dyn BufRead + 'a>>> {
    source.seek(SeekFrom::Start(start))?;
    let reader: Box<dyn BufRead> = if format.codec.is_utf8() {
        Box::new(source)
    } else {
        let decoder =
            DecodeReaderBytesBuilder::new().encoding(Some(format.codec.encoding)).build(source);
        Box::new(BufReader::with_capacity(BUFFER, decoder))
    };
    Ok(Lines { reader, terminator: format.terminator, cancel: &files.cancel })
}
