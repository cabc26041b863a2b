//! Turns a summary or a comparison into bytes. `content` says what a reader is
//! told, as a [`Document`]; each other file is one format.

mod chart;
mod content;
mod csv;
mod document;
mod escape;
mod flame;
mod folded;
mod gobench;
mod html;
mod json;
mod kind;
mod ledger_rows;
mod markdown;
mod rows;
pub mod text;

use std::path::Path;

use anyhow::Result;
pub use content::{metric_name, properties_block};
pub use document::{Block, Document};
pub use escape::{printable, quote};

pub use kind::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Csv,
    Gobench,
    Svg,
    Png,
    Html,
    Folded,
}

impl Format {
    pub const EXTENSIONS: [(&str, Self); 12] = [
        ("folded", Self::Folded),
        ("txt", Self::Text),
        ("json", Self::Json),
        ("md", Self::Markdown),
        ("markdown", Self::Markdown),
        ("csv", Self::Csv),
        ("bench", Self::Gobench),
        ("gobench", Self::Gobench),
        ("svg", Self::Svg),
        ("png", Self::Png),
        ("html", Self::Html),
        ("htm", Self::Html),
    ];

    pub fn of(path: &Path) -> Option<Self> {
        let Some(extension) = path.extension() else { return Some(Self::Text) };
        Self::EXTENSIONS
            .iter()
            .find(|(known, _)| extension.eq_ignore_ascii_case(known))
            .map(|&(_, format)| format)
    }

    pub fn has_room_for_warnings(self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Markdown | Self::Html)
    }
}

/// What a format is to show, where it has a choice.
#[derive(Clone, Default, clap::Args)]
pub struct Extent {
    /// For text and Markdown: every row and table, in place of the short review
    #[arg(long)]
    pub full: bool,
    /// For SVG and PNG: the plots of these scenarios, or of `all` [default: one overview]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub plot: Vec<String>,
    /// How a review ends, where its caller knows better than the usual commands.
    #[arg(skip)]
    pub next_step: Option<String>,
}

impl Report<'_, '_> {
    pub fn render(self, format: Format, extent: &Extent) -> Result<Vec<u8>> {
        let plots = &extent.plot;
        let document = || {
            if extent.full {
                content::full(self)
            } else {
                content::review(self, extent.next_step.clone())
            }
        };
        Ok(match format {
            Format::Text => text::render(&document()).into(),
            Format::Markdown => markdown::render(&document()).into(),
            Format::Html => html::render(&content::full(self))?.into(),
            Format::Svg => chart::svg(&content::poster(self, plots)?)?.into(),
            Format::Png => chart::png(&content::poster(self, plots)?)?,
            Format::Json => json::render(self)?.into(),
            Format::Folded => folded::render(self)?.into(),
            Format::Csv => csv::render(self)?,
            Format::Gobench => gobench::render(self).into(),
        })
    }
}
