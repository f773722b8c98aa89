//! Storing a file without its secrets, and putting them back.

use std::borrow::Cow;

use super::mask::Mask;

/// Where a secret was, in content that is stored without it.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Hole {
    /// The offset in the stored content.
    at: usize,
    /// What stands for the secret, such as `[secret:TOKEN]`.
    pub(crate) mask: String,
    /// Which of the secret's spellings it was.
    spelling: usize,
}

impl Mask {
    /// Takes the secrets out of a file's content, and says where they were.
    pub(crate) fn cut<'a>(&self, content: &'a [u8]) -> (Cow<'a, [u8]>, Vec<Hole>) {
        let mut rest = Vec::new();
        let mut holes = Vec::new();
        let mut done = 0;
        for found in self.searcher.iter().flat_map(|searcher| searcher.find_iter(content)) {
            rest.extend_from_slice(&content[done..found.start()]);
            let index = found.pattern().as_usize();
            let mask = self.spellings[index].mask.clone();
            let spelling = self.spellings[..index].iter().filter(|it| it.mask == mask).count();
            holes.push(Hole { at: rest.len(), mask, spelling });
            done = found.end();
        }
        if holes.is_empty() {
            return (content.into(), holes);
        }
        rest.extend_from_slice(&content[done..]);
        (rest.into(), holes)
    }

    /// Whether there is anything to [cut](Mask::cut) out of some content.
    pub(crate) fn occurs_in(&self, content: impl std::io::Read) -> std::io::Result<bool> {
        let Some(searcher) = &self.searcher else { return Ok(false) };
        Ok(searcher.stream_find_iter(content).next().transpose()?.is_some())
    }

    /// The reverse of [`cut`](Mask::cut), if this process knows the same secrets.
    pub(crate) fn fill(&self, rest: &[u8], holes: &[Hole]) -> Option<Vec<u8>> {
        let mut content = Vec::with_capacity(rest.len());
        let mut done = 0;
        for hole in holes {
            let mut spellings = self.spellings.iter().filter(|it| it.mask == hole.mask);
            let secret = &spellings.nth(hole.spelling)?.text;
            content.extend_from_slice(rest.get(done..hole.at)?);
            content.extend_from_slice(secret.as_bytes());
            done = hole.at;
        }
        content.extend_from_slice(&rest[done..]);
        Some(content)
    }
}
