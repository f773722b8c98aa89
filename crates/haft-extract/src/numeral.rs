//! The ways to write the number of an item in a list.

const ALPHABET: u32 = 26;
/// Past it, letters and Roman numerals grow too long to read, and digits are used.
const MAX_SPELLED: u32 = 3999;

#[derive(Clone, Copy, Default, PartialEq)]
#[cfg_attr(not(feature = "documents"), allow(dead_code, reason = "for office files"))]
pub(crate) enum Numeral {
    Bullet,
    #[default]
    None,
    Decimal,
    TwoDigits,
    LowerLetter,
    UpperLetter,
    LowerRoman,
    UpperRoman,
}

impl Numeral {
    pub(crate) fn write(self, number: u32) -> String {
        match self {
            Numeral::Bullet | Numeral::None => String::new(),
            Numeral::Decimal => number.to_string(),
            Numeral::TwoDigits => format!("{number:02}"),
            _ if !(1..=MAX_SPELLED).contains(&number) => number.to_string(),
            Numeral::LowerLetter => letters(number),
            Numeral::UpperLetter => letters(number).to_uppercase(),
            Numeral::LowerRoman => roman(number),
            Numeral::UpperRoman => roman(number).to_uppercase(),
        }
    }
}

/// After `z` come `aa` and `bb`.
fn letters(number: u32) -> String {
    let letter = char::from(b'a' + ((number - 1) % ALPHABET) as u8);
    letter.to_string().repeat(number.div_ceil(ALPHABET) as usize)
}

fn roman(mut number: u32) -> String {
    const VALUES: [u32; 13] = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    const SIGNS: [&str; 13] =
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"];
    let mut text = String::new();
    for (value, sign) in VALUES.into_iter().zip(SIGNS) {
        text.push_str(&sign.repeat((number / value) as usize));
        number %= value;
    }
    text
}
