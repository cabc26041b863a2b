//! Plain text that survives a mail client and `git am`: ASCII, in 72 columns.

use textwrap::{Options, WordSplitter};

use super::document::{Block, Document, Table};
use super::escape::{printable, quote};

const WIDTH: usize = 72;
const LONGEST_CELL: usize = 36;

/// git takes a line that starts so for a patch, a new mail or a comment.
const SPECIAL_STARTS: [&str; 6] = ["---", "diff -", "Index: ", "From ", "#", "-- "];

pub fn render(document: &Document) -> String {
    let mut lines = Vec::new();
    let mut after_heading = false;
    for block in document.blocks.iter().filter(|block| !block.is_empty()) {
        let body = render_block(block);
        if !(after_heading
            || lines.is_empty()
            || body.is_empty()
            || matches!(block, Block::Commands(_)))
        {
            lines.push(String::new());
        }
        lines.extend(body);
        after_heading = matches!(block, Block::Heading(_) | Block::Subheading(_));
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn render_block(block: &Block) -> Vec<String> {
    match block {
        Block::Heading(text) => wrap(&format!("== {text}"), "", "   "),
        Block::Subheading(text) => wrap(&format!("=== {text}"), "", "    "),
        Block::Paragraph(text) => wrap(text, "", ""),
        Block::Alert(text) => wrap(text, "!! ", "!! "),
        Block::List(items) => items.iter().flat_map(|item| wrap(item, "  * ", "    ")).collect(),
        Block::Properties(properties) => {
            let width = properties.iter().map(|(name, _)| cell(name).len()).max().unwrap_or(0);
            let property = |(name, value): &(String, String)| {
                wrap(value, &format!("  {:width$}  ", cell(name)), &" ".repeat(width + 4))
            };
            properties.iter().flat_map(property).collect()
        }
        Block::Table(table) => render_table(table),
        Block::Quote(lines) => {
            lines.iter().flat_map(|line| wrap(line, "  | ", "  |     ")).collect()
        }
        Block::Commands(commands) => {
            commands.iter().flat_map(|words| render_command(words)).collect()
        }
        Block::Contents | Block::Chart(_) | Block::Flame(_) => Vec::new(),
    }
}

fn ascii(text: &str) -> String {
    printable(text).chars().map(|c| if c.is_ascii() { c } else { '?' }).collect()
}

/// A long name loses its middle, since names tend to differ at their ends.
fn cell(text: &str) -> String {
    let text = ascii(text);
    match text.len() {
        ..=LONGEST_CELL => text,
        length => {
            format!("{}..{}", &text[..LONGEST_CELL / 2 - 1], &text[length + 1 - LONGEST_CELL / 2..])
        }
    }
}

fn wrap(text: &str, first: &str, rest: &str) -> Vec<String> {
    if text.is_empty() {
        return Vec::new();
    }
    // A word that is too long for a line, such as a case id, is broken after a slash.
    let room = WIDTH - 1 - rest.len();
    let words: Vec<_> =
        ascii(text).split(' ').map(|word| break_after_slashes(word, room)).collect();
    // Without an indent, a column is kept for the space that defuses a special start.
    let options = Options::new(WIDTH - usize::from(first.is_empty()))
        .word_splitter(WordSplitter::NoHyphenation);
    let defuse = |line: &str| {
        format!(
            "{}{line}",
            if SPECIAL_STARTS.iter().any(|start| line.starts_with(start)) { " " } else { "" }
        )
    };
    textwrap::wrap(&words.join(" "), options.initial_indent(first).subsequent_indent(rest))
        .iter()
        .map(|line| defuse(line))
        .collect()
}

fn break_after_slashes(word: &str, width: usize) -> String {
    let mut broken = String::new();
    let mut column = 0;
    for piece in word.split_inclusive('/') {
        if column > 0 && column + piece.len() > width {
            broken.push(' ');
            column = 0;
        }
        broken.push_str(piece);
        column += piece.len();
    }
    broken
}

/// Quotes a word in ASCII. Any shell's `printf` gives the other bytes back.
fn quote_in_ascii(word: &[u8]) -> String {
    if word.is_ascii() {
        return quote(&String::from_utf8_lossy(word));
    }
    let mut format = String::new();
    for &byte in word {
        if byte.is_ascii_alphanumeric() || b" _=,.:/+".contains(&byte) {
            format.push(byte.into());
        } else {
            format += &format!("\\{byte:03o}");
        }
    }
    format!("\"$(printf '{format}')\"")
}

/// Quoted pieces, each short enough for a line, that join into one word if nothing comes between them.
fn pieces(word: &[u8], room: usize) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut rest = word;
    loop {
        // Two columns are kept for quotes.
        let fits = |&length: &usize| quote_in_ascii(&rest[..length]).len() + 2 <= room;
        let length = (0..=rest.len().min(room)).rfind(fits).unwrap_or(0);
        pieces.push(quote_in_ascii(&rest[..length]));
        rest = &rest[length..];
        if rest.is_empty() {
            return pieces;
        }
    }
}

/// Lines end in a backslash, so that the command can be pasted.
fn render_command(words: &[String]) -> Vec<String> {
    const ROOM: usize = WIDTH - 2;
    let mut lines = Vec::new();
    let mut line = " ".to_owned();
    for (index, word) in words.iter().enumerate() {
        let word = printable(word);
        let quoted = quote_in_ascii(word.as_bytes());
        // A flag goes to the line of its value.
        let value =
            words.get(index + 1).filter(|next| word.starts_with("--") && !next.starts_with("--"));
        let reserved = value.map_or(0, |value| 1 + quote_in_ascii(value.as_bytes()).len());
        if line.len() + 1 + quoted.len() + reserved <= ROOM {
            line += &format!(" {quoted}");
            continue;
        }
        lines.push(line + " \\");
        let mut pieces =
            if quoted.len() + 4 <= ROOM { vec![quoted] } else { pieces(word.as_bytes(), ROOM - 2) };
        line = format!("    {}", pieces.remove(0));
        for piece in pieces {
            lines.push(line + "\\");
            // Without quotes, it might begin as a patch does.
            line = if piece.starts_with(['\'', '"']) { piece } else { format!("'{piece}'") };
        }
    }
    lines.push(line);
    lines
}

/// A title that is wider than its column takes two lines, if it has a space.
fn fold_title(title: &str, width: usize) -> (String, String) {
    let title = cell(title);
    let middlemost =
        title.match_indices(' ').map(|(at, _)| at).min_by_key(|at| at.abs_diff(title.len() / 2));
    match middlemost.filter(|_| title.len() > width + 2) {
        Some(at) => (title[..at].into(), title[at + 1..].into()),
        None => (String::new(), title),
    }
}

/// That saves a line for each.
fn with_short_captions_in_the_rows(table: &Table) -> Table {
    let mut table = table.clone();
    if table.rows.iter().all(|row| row.caption.len() + row.cells[0].len() < LONGEST_CELL / 2 + 1) {
        for row in &mut table.rows {
            row.cells[0] =
                format!("{} {}", std::mem::take(&mut row.caption), row.cells[0]).trim().into();
        }
    }
    table
}

/// A table that is too wide continues below, with its labels repeated.
fn render_table(table: &Table) -> Vec<String> {
    let table = &with_short_captions_in_the_rows(table);
    let rows = || table.rows.iter().map(|row| &row.cells);
    let width = |column: usize| rows().map(|cells| cell(&cells[column]).len()).max().unwrap_or(0);
    let titles =
        (0..table.titles.len()).map(|column| fold_title(&table.titles[column], width(column)));
    let (above, titles): (Vec<String>, Vec<String>) = titles.unzip();
    let widths: Vec<usize> = (0..titles.len())
        .map(|column| width(column).max(above[column].len()).max(titles[column].len()))
        .collect();
    let fits = |columns: &[usize], gap: usize| {
        columns.iter().map(|&column| widths[column] + gap).sum::<usize>() <= WIDTH
    };
    let mut parts: Vec<Vec<usize>> = Vec::new();
    for column in 1..widths.len() {
        match parts.last_mut() {
            Some(part) if fits(&[&part[..], &[column]].concat(), 1) => part.push(column),
            _ => parts.push(vec![0, column]),
        }
    }
    let mut lines = Vec::new();
    for part in parts {
        let gap = if fits(&part, 2) { "  " } else { " " };
        let line = |cells: &[String]| {
            let pad = |&column: &usize| {
                if column == 0 {
                    format!("{gap}{:<1$}", cell(&cells[column]), widths[column])
                } else {
                    format!("{gap}{:>1$}", cell(&cells[column]), widths[column])
                }
            };
            let line: String = part.iter().map(pad).collect();
            if line.len() <= WIDTH { vec![line] } else { wrap(&line, "  ", "    ") }
        };
        lines.extend((!lines.is_empty()).then(String::new));
        lines.extend(line(&above).into_iter().filter(|line| !line.trim().is_empty()));
        lines.extend(line(&titles));
        for (caption, rows) in table.sections() {
            lines.extend(wrap(caption, "", "  "));
            lines.extend(rows.iter().flat_map(|row| line(&row.cells)));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::document::Row;
    use super::*;

    const HOSTILE: &str = "(---|diff -|From |Index: |#|\n|\u{1b}|é| |'|/|x{1,40}){0,12}";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_fit_for_mail(text in HOSTILE) {
            let row = Row { caption: text.clone(), cells: vec![text.clone(); 4], verdict: None };
            let blocks = vec![
                Block::Heading(text.clone()),
                Block::Paragraph(text.clone()),
                Block::Properties(vec![(text.clone(), text.clone())]),
                Block::Table(Table { titles: vec![text.clone(); 4], rows: vec![row] }),
                Block::Commands(vec![vec![text.clone(); 2]]),
            ];
            for line in render(&Document { title: text, blocks }).lines() {
                prop_assert!(line.len() <= WIDTH && line.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{line}");
                prop_assert!(!SPECIAL_STARTS.iter().any(|start| line.starts_with(start)), "{line}");
            }
        }

        #[test]
        fn a_wrapped_command_means_the_same(words in prop::collection::vec("[a-z '=$/]{0,150}", 1..4)) {
            prop_assert_eq!(shell_words::split(&render_command(&words).join("\n")).unwrap(), words);
        }
    }
}
