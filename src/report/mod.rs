//! Turns a summary or a comparison into bytes. `content` says what a reader is
//! told, as a [`Document`]; each other file is one format.

mod cause_rows;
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
mod markdown;
mod rows;
mod subject;
pub mod text;

use std::path::Path;

use anyhow::Result;
pub use content::{brief_tables, machine_block};
pub use document::{Block, Document};
pub use escape::{printable, quote};

pub use subject::Subject;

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

/// As text.
pub fn first_screen(summary: &crate::analysis::Summary<'_>) -> String {
    text::render(&content::first_screen(summary))
}

impl Subject<'_, '_> {
    pub fn render(self, format: Format) -> Result<Vec<u8>> {
        self.render_plots(format, &[])
    }

    /// `plots` are the scenarios that an image shows.
    pub fn render_plots(self, format: Format, plots: &[String]) -> Result<Vec<u8>> {
        use content::Detail::{Full, Mail};
        Ok(match format {
            Format::Text => text::render(&content::document(self, Mail)).into(),
            Format::Markdown => markdown::render(&content::document(self, Mail)).into(),
            Format::Html => html::render(&content::document(self, Full))?.into(),
            Format::Svg => chart::svg(&content::poster(self, plots)?)?.into(),
            Format::Png => chart::png(&content::poster(self, plots)?)?,
            Format::Json => json::render(self)?.into(),
            Format::Folded => folded::render(self)?.into(),
            Format::Csv => csv::render(self)?,
            Format::Gobench => gobench::render(self).into(),
        })
    }
}
