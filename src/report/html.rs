//! One page that needs no other file, no network and no script.

use anyhow::Result;

use super::chart::{self, Poster};
use super::document::{Block, Document, Table};
use super::escape::{command_line, markup as escape};
use super::flame;

const STYLE: &str = include_str!("style.css");

pub fn render(document: &Document) -> Result<String> {
    let title = escape(&document.title);
    let body: String = (0..document.blocks.len())
        .map(|position| render_block(&document.blocks, position))
        .collect::<Result<_>>()?;
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
    ))
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>\n", escape(text))
}

fn contents(blocks: &[Block]) -> String {
    let link = |(position, block): (usize, &Block)| match block {
        Block::Heading(text) => Some(format!("<a href=\"#s{position}\">{}</a>\n", escape(text))),
        _ => None,
    };
    format!(
        "<nav>\n<b>Contents</b>\n{}</nav>\n",
        blocks.iter().enumerate().filter_map(link).collect::<String>()
    )
}

fn render_block(blocks: &[Block], position: usize) -> Result<String> {
    Ok(match &blocks[position] {
        block if block.is_empty() => String::new(),
        Block::Heading(text) => format!("<h2 id=\"s{position}\">{}</h2>\n", escape(text)),
        Block::Contents => contents(blocks),
        Block::Subheading(text) => element("h3", text),
        Block::Flame(graph) => format!(
            "<figure>\n{}{}</figure>\n",
            flame::svg(graph),
            element("figcaption", flame::legend(graph))
        ),
        Block::Paragraph(text) => element("p", text),
        Block::Alert(text) => element("aside", text),
        Block::List(items) => format!(
            "<ul>\n{}</ul>\n",
            items.iter().map(|item| element("li", item)).collect::<String>()
        ),
        Block::Properties(properties) => {
            let entries: String = properties
                .iter()
                .map(|(name, value)| element("dt", name) + &element("dd", value))
                .collect();
            format!("<dl>\n{entries}</dl>\n")
        }
        Block::Table(table) => render_table(table),
        Block::Quote(lines) => format!(
            "<pre>{}</pre>\n",
            lines.iter().map(|line| escape(line) + "\n").collect::<String>()
        ),
        Block::Commands(commands) => {
            commands.iter().map(|words| element("pre", &command_line(words))).collect()
        }
        Block::Chart(chart) => {
            format!(
                "<figure>\n{}</figure>\n",
                chart::svg(&Poster {
                    notes: Vec::new(),
                    alerts: Vec::new(),
                    charts: vec![chart.clone()]
                })?
            )
        }
    })
}

fn render_table(table: &Table) -> String {
    let cells = |cells: &[String]| -> String {
        let name = |column| if column == 0 { "th" } else { "td" };
        cells
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("<{0}>{1}</{0}>", name(column), escape(cell)))
            .collect()
    };
    let mut html =
        format!("<figure><table>\n<thead><tr>{}</tr></thead>\n<tbody>\n", cells(&table.titles));
    for (caption, rows) in table.sections() {
        if !caption.is_empty() {
            let span = table.titles.len();
            let caption = escape(caption);
            html += &format!("<tr class=\"caption\"><th colspan=\"{span}\">{caption}</th></tr>\n");
        }
        for row in rows {
            let class =
                row.verdict.map(|verdict| format!(" class=\"{verdict}\"")).unwrap_or_default();
            html += &format!("<tr{class}>{}</tr>\n", cells(&row.cells));
        }
    }
    html + "</tbody>\n</table></figure>\n"
}
