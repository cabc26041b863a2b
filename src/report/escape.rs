//! Keeps text from a file as text.

/// Text from a file, with nothing left that could steer a terminal, break a
/// line or reorder its neighbours.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars()
        .map(|c| {
            if c.is_ascii_whitespace() {
                ' '
            } else if steers(c) {
                '?'
            } else {
                c
            }
        })
        .collect()
}

/// Quotes only what a shell would take amiss.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,.:/+@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A command on one line, for a shell.
pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| quote(&printable(word))).collect::<Vec<_>>().join(" ")
}

/// For HTML and SVG.
pub fn markup(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
