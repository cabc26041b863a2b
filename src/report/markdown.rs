//! Markdown, as GitHub and GitLab read it.

use super::document::{Block, Document, Table};
use super::escape::{command_line, printable};

pub fn render(document: &Document) -> String {
    let blocks = document.blocks.iter().filter(|block| !block.is_empty()).filter_map(render_block);
    std::iter::once(format!("# {}\n", escape(&document.title)))
        .chain(blocks)
        .collect::<Vec<_>>()
        .join("\n")
}

fn render_block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Heading(text) => format!("## {}\n", escape(text)),
        Block::Subheading(text) => format!("### {}\n", escape(text)),
        Block::Paragraph(text) => format!("{}\n", leading(text)),
        Block::Alert(text) => format!("> **{}**\n", escape(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", leading(item))).collect(),
        Block::Properties(properties) => properties
            .iter()
            .map(|(name, value)| format!("- **{}:** {}\n", escape(name), escape(value)))
            .collect(),
        Block::Table(table) => render_table(table),
        Block::Quote(lines) => {
            lines.iter().map(|line| format!("    {}\n", printable(line))).collect()
        }
        Block::Commands(commands) => {
            let lines: String = commands.iter().map(|words| command_line(words) + "\n").collect();
            // A line that starts with a backtick is quoted, so none can close the fence.
            format!("```sh\n{lines}```\n")
        }
        Block::Contents | Block::Chart(_) | Block::Flame(_) => return None,
    })
}

fn render_table(table: &Table) -> String {
    let line = |cells: &mut dyn Iterator<Item = String>| {
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let columns = 0..table.titles.len();
    let mut text = line(&mut table.titles.iter().map(|title| escape(title)));
    text +=
        &line(&mut columns.clone().map(|column| if column == 0 { ":--" } else { "--:" }.into()));
    for (caption, rows) in table.sections() {
        if !caption.is_empty() {
            text += &format!("| **{}** {}\n", escape(caption), "|".repeat(columns.len()));
        }
        text.extend(rows.iter().map(|row| line(&mut row.cells.iter().map(|cell| escape(cell)))));
    }
    text
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text)
        .trim()
        .chars()
        .map(escape)
        .collect::<String>()
        .replace("://", "\\://")
        .replace("www.", "www\\.")
}

/// At the start of a line, more characters have a meaning.
fn leading(text: &str) -> String {
    let mut text = escape(text);
    let after_digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0);
    if text[after_digits..].starts_with(['-', '+', '=', '.', ')']) {
        text.insert(after_digits, '\\');
    }
    text
}
