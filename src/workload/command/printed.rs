//! Reads the number that a pattern has found, whole and with its unit, or refuses it.
//!
//! A pattern such as `([\d.]+)` takes only a part of `1,234.50` or `1.2e+06`. So the number runs on
//! beyond the group, up to any separator that the pattern itself asks for.

use std::ops::Range;

use regex_lite::{Captures, Regex};

use crate::model::patterns;

const NO_NUMBER: &str =
    "takes something that is not one number from 0 to 1e18; try: another pattern";
const AMBIGUOUS: &str = "takes a number that can be read in two ways; try: LC_ALL=C, a filter as in sh -c '... | tr -d ,', \
                         or a pattern that has the separators beside the number";
/// These only ever group digits.
const GROUPERS: [char; 6] = ['\'', '_', '\u{2019}', '\u{a0}', '\u{202f}', '\u{2009}'];

patterns! {
    NUMBER = &format!(r"\d+(?:[.,:{}]\d+)*(?:[eE][+-]?\d+)?", String::from_iter(GROUPERS));
    GROUPS = r"^(\d+|[1-9]\d{0,2}(_\d{2,3})*_\d{3})$";
    COLOUR = r"\x1b\[[\d;]*m";
    // A sign, or more of the number as in `1m30s` and `0x1f`.
    MORE_BEFORE = r"((^|[^\w-])[-−]|\d[a-z]+)$";
    MORE_AFTER = r"^[A-Za-z]+\d";
    // Groups of digits may be parted by plain spaces, and so may columns.
    GROUP_BEFORE = r"(^|[^\w.])\d{1,3} $";
    GROUP_AFTER = r"^ \d{3}(\D|$)";
    POINT_BEFORE = r"(^|[^\w.])\.$";
    WORD_AFTER = r"^\.?[ \t]*([A-Za-zµμ%/]+)";
    // As in fio's `lat (usec): avg=12.5`.
    UNIT_BEFORE = r"(?:^|[^\d\s])\s*[\s(\[]([numµμ]?s(?:ecs?)?|[kKMGT]i?B(?:/s)?)\b";
}

#[derive(Debug, PartialEq)]
pub struct Printed {
    pub value: f64,
    /// The power of ten of its last digit.
    pub last_digit: i32,
    /// The word after it, and any unit that stands alone before it in its line.
    pub unit: String,
}

/// Whether a program that follows this locale may write a comma for the decimal point.
pub fn may_have_decimal_commas(locale: &str) -> bool {
    let language = locale.split(['_', '.']).next().unwrap_or_default();
    !["", "C", "POSIX", "en", "ja", "ko", "zh"].contains(&language)
}

pub fn read(
    regex: &Regex,
    found: &Captures<'_>,
    output: &str,
    decimal_commas: bool,
) -> Result<Printed, &'static str> {
    let group = found.get(1).ok_or(NO_NUMBER)?;
    let is_digit = |c: char| c.is_ascii_digit();
    let first = group.start() + group.as_str().find(is_digit).ok_or(NO_NUMBER)?;
    let last = group.start() + group.as_str().rfind(is_digit).ok_or(NO_NUMBER)?;
    let line = line_around(output, first..last);
    let mut room = line.clone();
    if let Some((at, _)) = output[..group.start()].char_indices().next_back()
        && is_asked_for(regex, found, output, at)
    {
        room.start = group.start();
    }
    if is_asked_for(regex, found, output, group.end()) {
        room.end = group.end().min(room.end);
    }
    let mut numbers = NUMBER
        .find_iter(&output[room.clone()])
        .map(|one| room.start + one.start()..room.start + one.end());
    let number =
        numbers.find(|one| one.contains(&first) && one.contains(&last)).ok_or(NO_NUMBER)?;
    let plain = |part: Range<usize>| COLOUR.replace_all(&output[part], "");
    let before = plain(room.start..number.start);
    let after = plain(number.end..room.end);
    let mut text = output[number.clone()].to_owned();
    if MORE_BEFORE.is_match(&before) || MORE_AFTER.is_match(&after) {
        return Err(NO_NUMBER);
    }
    let digits = text.find(|c| !is_digit(c)).unwrap_or(text.len());
    if (digits == 3 && GROUP_BEFORE.is_match(&before))
        || (text.len() <= 3 && digits == text.len() && GROUP_AFTER.is_match(&after))
    {
        return Err(AMBIGUOUS);
    }
    if POINT_BEFORE.is_match(&before) {
        text.insert_str(0, "0.");
    }
    let (mut value, mut last_digit) = parse(&text, decimal_commas, group.as_str().contains(','))?;

    let after = plain(number.end..line.end);
    let mut word =
        WORD_AFTER.captures(&after).map_or("", |word| word.get(1).map_or("", |word| word.as_str()));
    if after.starts_with('k') && (word == "k" || word.starts_with("k/")) {
        value *= 1e3;
        last_digit += 3;
        word = WORD_AFTER
            .captures(&after[1..])
            .and_then(|word| word.get(1))
            .map_or("", |word| word.as_str());
    }
    // One second is of the same unit as two seconds.
    let mut unit = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).to_owned();
    for found in UNIT_BEFORE.captures_iter(&plain(line.start..number.start)) {
        unit = format!("{} {unit}", &found[1]);
    }
    if value < 1e18 { Ok(Printed { value, last_digit, unit }) } else { Err(NO_NUMBER) }
}

fn line_around(text: &str, part: Range<usize>) -> Range<usize> {
    let start = text[..part.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    start..text[part.end..].find(['\n', '\r']).map_or(text.len(), |at| part.end + at)
}

/// Whether the match has a separator at this place, and would not be the same without it.
fn is_asked_for(regex: &Regex, found: &Captures<'_>, output: &str, at: usize) -> bool {
    let [whole, group] = [0, 1].map(|index| found.get(index).map_or(0..0, |one| one.range()));
    let Some(separator) =
        output[at..].chars().next().filter(|c| whole.contains(&at) && !c.is_ascii_digit())
    else {
        return false;
    };
    let lines = line_around(output, whole);
    let mut changed = output[lines.clone()].to_owned();
    let at = at - lines.start;
    changed.replace_range(at..at + separator.len_utf8(), &"~".repeat(separator.len_utf8()));
    let mut groups = regex.captures_iter(&changed).filter_map(|found| found.get(1));
    !groups.any(|other| other.range() == (group.start - lines.start..group.end - lines.start))
}

/// Gives the value, and the power of ten of its last digit. A lone comma may also part two numbers
/// of a list, unless the locale or the pattern expects one.
fn parse(text: &str, decimal_commas: bool, takes_commas: bool) -> Result<(f64, i32), &'static str> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let digits = digits.replace(GROUPERS, "_");
    let (mut whole, mut decimals) = (&*digits, "");
    if let Some(at) = digits.rfind(['.', ',']) {
        let mark = &digits[at..=at];
        let is_comma = mark == ",";
        let is_only_separator = digits.find(['.', ',', '_']) == Some(at);
        let may_group = GROUPS.is_match(&digits.replace(mark, "_"));
        if is_only_separator
            && ((may_group && (is_comma || decimal_commas))
                || (is_comma && !decimal_commas && !takes_commas))
        {
            return Err(AMBIGUOUS);
        }
        if digits.matches(mark).count() == 1 {
            (whole, decimals) = (&digits[..at], &digits[at + 1..]);
        }
    }
    let whole = whole.replace(['.', ','], "_");
    if !GROUPS.is_match(&whole) {
        return Err(AMBIGUOUS);
    }
    let value = format!("{}.{decimals}0e{exponent}", whole.replace('_', ""))
        .parse()
        .map_err(|_| AMBIGUOUS)?;
    Ok((value, i32::from(exponent.parse::<i16>().map_err(|_| NO_NUMBER)?) - decimals.len() as i32))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const USUAL: &str = r"is ([\d.]+)";

    fn take(pattern: &str, output: &str, decimal_commas: bool) -> Option<Printed> {
        let regex = Regex::new(pattern).unwrap();
        read(&regex, &regex.captures_iter(output).last()?, output, decimal_commas).ok()
    }

    #[test]
    fn a_number_is_read_whole_or_not_at_all() {
        for (pattern, output, value) in [
            (USUAL, "it is 987.50.", Some(987.5)),
            (USUAL, "is 1,234.50", Some(1234.5)),
            (USUAL, "is 2,069,797/s", Some(2_069_797.0)),
            (USUAL, "is 1.234,5", Some(1234.5)),
            (USUAL, "is 1.23457e+06", Some(1_234_570.0)),
            (USUAL, "is 10.45k", Some(10_450.0)),
            (USUAL, "is .5", Some(0.5)),
            (USUAL, "is 1,234", None),
            (USUAL, "is 12,5", None),
            (USUAL, "is 1 234", None),
            (USUAL, "is 1.2.3", None),
            (USUAL, "is 1:30.5", None),
            (USUAL, "is 0x1f", None),
            (r"is ([\d.,]+)", "is 12,5", Some(12.5)),
            (r"is (\S+)", "is -3", None),
            (r"is (\S+)", "is nan", None),
            (r"is (\S+)", "is 1e30", None),
            (r"([\d.]+)s", "real 1m30.5s", None),
            (r"0m([\d.]+)s", "real 0m30.5s", Some(30.5)),
            (r".*([\d.]+) ops", "made 1.5e+06 ops", Some(1.5e6)),
            (r"^\d+,(\d+),", "12,345,678", Some(345.0)),
            (r"^\d+ (\d+) ", "12 345 678", Some(345.0)),
            (r"m([\d.]+)\S* ms", "\x1b[32m12.5\x1b[0m ms", Some(12.5)),
            (r"([\d.]+)\S* ms", "\x1b[32m12.5\x1b[0m ms", None),
        ] {
            assert_eq!(take(pattern, output, false).map(|read| read.value), value, "{output}");
        }
        assert_eq!(take(r"([\d.]+) usecs", "112,978000 usecs/op", true).unwrap().value, 112.978);
        assert_eq!(take(USUAL, "is 1.234", true), None);
    }

    #[test]
    fn the_unit_is_what_stands_beside_the_number() {
        for (one, other, are_alike) in [
            ("is 1.090 ms", "is 944.0 us", false),
            ("is 1.09ms", "is 944.00us", false),
            ("is 999", "is 1.2M", false),
            ("is 999MiB/s", "is 1.2GiB/s", false),
            ("lat (nsec): is 990", "lat (usec): is 1.1", false),
            ("is 9876, BW=1", "is 10.5k, BW=2", true),
            ("is 9876 ops", "is 10.5k ops", true),
            ("is 1 second", "is 2 seconds", true),
            ("min 990 us, avg is 2 ms", "min 1 ms, avg is 3 ms", true),
        ] {
            let [first, second] =
                [one, other].map(|output| take(USUAL, output, false).unwrap().unit);
            assert_eq!(
                first == second,
                are_alike,
                "{one} has '{first}', and {other} has '{second}'"
            );
        }
    }

    fn grouped(digits: &str, separator: &str, is_indian: bool) -> String {
        let mut text = digits.to_owned();
        let mut at = digits.len().saturating_sub(3);
        while at > 0 {
            text.insert_str(at, separator);
            at = at.saturating_sub(if is_indian { 2 } else { 3 });
        }
        text
    }

    /// Each locale with its separator of thousands and its decimal point.
    const LOCALES: [(&str, &str, &str); 9] = [
        ("C", "", "."),
        ("C", ",", "."),
        ("en_US.UTF-8", ",", "."),
        ("en_IN", ",", "."),
        ("de_DE.UTF-8", ".", ","),
        ("de_DE", "", ","),
        ("de_CH", "'", "."),
        ("fr_FR.UTF-8", "\u{202f}", ","),
        ("fr_FR", " ", ","),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

        #[test]
        fn any_style_in_any_locale_is_read_rightly_or_refused(
            mantissa in 1.0..10.0_f64,
            power in -2..10_i32,
            decimals in 0..7_usize,
            (locale, separator, point) in prop::sample::select(&LOCALES[..]),
            style in 0..3,
            pattern in prop::sample::select(&[USUAL, r"is (\d+)", r"is (\S+)", r"is ([\d.,]+)", r"([\d.]+)k? ops", r".*(\d+)k? ops"][..]),
        ) {
            let value = mantissa * 10_f64.powi(power);
            let (shown, ending, scale) = match style {
                0 => (value, String::new(), 1.0),
                1 => (value / 1e3, "k".into(), 1e3),
                _ => (mantissa, format!("e{power:+03}"), 10_f64.powi(power)),
            };
            let plain = format!("{shown:.decimals$}");
            let (whole, rest) = plain.split_at(plain.find('.').unwrap_or(plain.len()));
            let text = format!("it is {}{}{ending} ops", grouped(whole, separator, locale == "en_IN"), rest.replace('.', point));
            let truth = plain.parse::<f64>().unwrap() * scale;
            match take(pattern, &text, may_have_decimal_commas(locale)) {
                Some(read) => prop_assert!((read.value - truth).abs() <= 1e-9 * truth, "{text}: {read:?}"),
                None => prop_assert!((separator, point) != ("", "."), "{text}"),
            }
        }
    }
}
