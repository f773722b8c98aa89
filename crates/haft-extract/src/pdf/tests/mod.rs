//! Each test builds a small file. Pages are 612 by 792 points, and y grows upwards.

mod files;
mod tables;
mod text;

use std::fmt::Write;

use super::read;

/// A file under construction. Its fonts are `/R` (regular), `/B` (bold), `/M` (monospace) and `/J`
/// (Japanese). `/Form Do` draws the first of its `objects`, which are numbered from 4.
#[derive(Default)]
struct File {
    pages: Vec<String>,
    /// More entries for each page's dictionary.
    page_keys: &'static str,
    trailer_keys: &'static str,
    objects: Vec<String>,
}

const RESOURCES: &str = "/Resources<</XObject<</Form 4 0 R>>/Font<<\
    /R<</Subtype/Type1/BaseFont/Helvetica/Encoding<</BaseEncoding/WinAnsiEncoding\
      /Differences[1/fi/nameless/afii57664/afii57665]>>>>\
    /B<</Subtype/Type1/BaseFont/Helvetica-Bold>>\
    /M<</Subtype/Type1/BaseFont/Courier>>\
    /J<</Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts[\
      <</Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/FontDescriptor<</Flags 6>>\
        /CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>>>>>";

impl File {
    fn of(pages: &[&str]) -> File {
        File { pages: pages.iter().map(|&page| page.to_owned()).collect(), ..File::default() }
    }

    fn bytes(&self) -> Vec<u8> {
        let first = 4 + self.objects.len();
        let count = self.pages.len();
        let kids: Vec<_> = (0..count).map(|index| format!("{} 0 R", first + 2 * index)).collect();
        let kids = kids.join(" ");
        let mut objects = vec![
            "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
            format!("<</Type/Pages/Count {count}/Kids[{kids}]/MediaBox[0 0 612 792]{RESOURCES}>>"),
            r"<</Title(Tide\204tables)>>".to_owned(),
        ];
        objects.extend(self.objects.iter().cloned());
        for page in &self.pages {
            let contents = objects.len() + 2;
            let keys = self.page_keys;
            objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {contents} 0 R{keys}>>"));
            objects.push(stream("", page));
        }

        let size = objects.len() + 1;
        let mut file = "%PDF-1.4\n".to_owned();
        let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (number, object) in (1..).zip(objects) {
            writeln!(table, "{:010} 00000 n ", file.len()).unwrap();
            writeln!(file, "{number} 0 obj\n{object}\nendobj").unwrap();
        }
        let keys = self.trailer_keys;
        let trailer = format!("trailer\n<</Size {size}/Root 1 0 R/Info 3 0 R{keys}>>");
        format!("{file}{table}{trailer}\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
    }

    fn texts(&self) -> Vec<String> {
        read(&self.bytes()).unwrap().parts.into_iter().map(|part| part.text).collect()
    }
}

fn stream(keys: &str, data: &str) -> String {
    format!("<<{keys}/Length {}>>\nstream\n{data}\nendstream", data.len())
}

/// The Markdown of a page that draws `content`.
fn page(content: &[String]) -> String {
    File::of(&[&content.concat()]).texts().remove(0)
}

/// Draws the lines of `text` 12 points apart, in a `font` such as `/R 10`.
fn styled(font: &str, x: u32, y: u32, text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| format!("({line}) Tj T*")).collect();
    format!("BT {font} Tf 12 TL {x} {y} Td {} ET\n", lines.join(" "))
}

fn at(x: u32, y: u32, text: &str) -> String {
    styled("/R 10", x, y, text)
}
