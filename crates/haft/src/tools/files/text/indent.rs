//! Carrying an edit over from the indentation that a model wrote to the one that the file has.

/// How many spaces a level of indentation may be, the likeliest first.
const WIDTHS: [usize; 4] = [4, 2, 8, 3];

/// The spaces and tabs that `line` starts with.
pub(super) fn of(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count()]
}

/// One change of indentation that fits every line of a match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shift {
    /// The file has `to` where the model wrote `from`, at the start of each line.
    Prefix { from: Vec<u8>, to: Vec<u8> },
    /// The file has a tab for each `width` spaces, and `offset` more.
    ToTabs { width: usize, offset: isize },
    /// The file has `width` spaces for each tab, and `offset` more.
    ToSpaces { width: usize, offset: isize },
}

impl Shift {
    pub(super) const NONE: Shift = Shift::Prefix { from: Vec::new(), to: Vec::new() };

    /// Finds the shift that takes the first of each pair to the second. `new` holds the
    /// indentations of the replacement, which say how wide a level is when the pairs cannot.
    pub(super) fn between(pairs: &[(&[u8], &[u8])], new: &[&[u8]]) -> Option<Shift> {
        let Some(&(written, real)) = pairs.iter().min_by_key(|(written, _)| written.len()) else {
            return Some(Shift::NONE);
        };
        let shared =
            written.iter().rev().zip(real.iter().rev()).take_while(|(a, b)| a == b).count();
        let from = &written[..written.len() - shared];
        let to = &real[..real.len() - shared];
        let prefix = Shift::Prefix { from: from.to_vec(), to: to.to_vec() };

        let all_written = || pairs.iter().map(|pair| pair.0).chain(new.iter().copied());
        let uses = |byte: u8| all_written().any(|indent| indent.contains(&byte));
        let file_uses = |byte: u8| pairs.iter().any(|(_, real)| real.contains(&byte));
        let written = written.len() as isize;
        let real = real.len() as isize;
        let mut choices = Vec::new();
        if file_uses(b'\t') && uses(b' ') && !uses(b'\t') {
            let even = |width: &usize| all_written().all(|indent| indent.len() % width == 0);
            let (mut widths, uneven): (Vec<_>, Vec<_>) = WIDTHS.into_iter().partition(even);
            // Few write eight spaces to a level, unless that is just what the file's tabs come to.
            widths.sort_by_key(|&width| !(width == 8 && written == real * 8));
            let tabs =
                |width: usize| Shift::ToTabs { width, offset: real - written / width as isize };
            choices.extend(widths.into_iter().chain(uneven).map(tabs));
        } else if file_uses(b' ') && !file_uses(b'\t') && uses(b'\t') {
            let mut widths = WIDTHS;
            widths.sort_by_key(|&width| real != written * width as isize);
            choices.extend(
                widths.map(|width| Shift::ToSpaces {
                    width,
                    offset: real - written * width as isize,
                }),
            );
        }
        choices.push(prefix);
        choices
            .into_iter()
            .find(|shift| pairs.iter().all(|(written, real)| shift.apply(written) == *real))
    }

    pub(super) fn apply(&self, indent: &[u8]) -> Vec<u8> {
        let run = |byte, count: usize, offset| vec![byte; count.saturating_add_signed(offset)];
        match self {
            Shift::Prefix { from, to } => match indent.strip_prefix(&from[..]) {
                Some(rest) => [to, rest].concat(),
                // The line is less deep than any that matched.
                None => {
                    to[..to.len().saturating_sub(from.len().saturating_sub(indent.len()))].to_vec()
                }
            },
            &Shift::ToTabs { width, offset } => {
                [run(b'\t', indent.len() / width, offset), run(b' ', indent.len() % width, 0)]
                    .concat()
            }
            &Shift::ToSpaces { width, offset } => run(
                b' ',
                indent.iter().map(|&byte| if byte == b'\t' { width } else { 1 }).sum(),
                offset,
            ),
        }
    }
}
