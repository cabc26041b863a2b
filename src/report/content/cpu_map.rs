//! A map of CPU pairs: a table by relation, and for each exchange a heat map, as text or as a plot.

use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::topology::Cpu;

use super::number::{self, ABSENT, count};
use crate::analysis::cpu_map::CpuMap;
use crate::analysis::{Entry, Summary};
use crate::model::cpu_map::Exchange;
use crate::model::group_by;
use crate::model::metric::Unit;
use crate::model::placement::Placement;
use crate::report::chart::{Band, Body, Border, Chart, Heat};
use crate::report::document::{Block, Table};

const EXCHANGES: [(Exchange, &str); 2] = [
    (Exchange::Sleeping, "A round trip through a futex"),
    (Exchange::Spinning, "A spinning exchange, which is the hardware's floor"),
];
const RELATIONS: [Option<Placement>; 5] = [
    Some(Placement::Smt),
    Some(Placement::CrossCore),
    Some(Placement::CrossCache),
    Some(Placement::CrossNode),
    None,
];
/// What a line of a quoted block has room for.
const WIDTH: usize = 67;

fn time(nanoseconds: f64) -> String {
    number::value(Unit::Nanoseconds, nanoseconds, 3)
}

fn maps<'s>(summary: &'s Summary<'_>, entries: &[&Entry<'_>]) -> Vec<(Option<&'s str>, CpuMap)> {
    let map = |own: Vec<&Entry<'_>>| {
        let group = &summary.groups[own[0].group];
        ((summary.groups.len() > 1).then_some(&*group.name), CpuMap::of(group, &own))
    };
    group_by(entries.iter().copied(), |entry| entry.group).into_iter().map(map).collect()
}

fn bands(map: &CpuMap) -> Vec<Band> {
    let firsts = map.bands.iter().map(|cpus| cpus[0]).collect_vec();
    let nodes = firsts.iter().map(|cpu| cpu.node).unique().collect_vec();
    let mut bands = Vec::new();
    for (index, cpus) in map.bands.iter().enumerate() {
        let before: &Cpu = &firsts[index.saturating_sub(1)];
        let border = if before.node != cpus[0].node {
            Border::Node
        } else if before.cache != cpus[0].cache {
            Border::Cache
        } else {
            Border::None
        };
        let mut name = cpus.iter().map(|cpu| cpu.id).collect::<CpuSet>().to_string();
        if nodes.len() > 1 {
            name = format!(
                "n{} {name}",
                nodes.iter().take_while(|&&node| node != cpus[0].node).count()
            );
        }
        bands.push(Band { name, border });
    }
    bands
}

fn introduction(map: &CpuMap) -> String {
    let cpus = map.bands.concat();
    let measured: usize = RELATIONS
        .iter()
        .filter_map(|&relation| map.of_relation(Exchange::Sleeping, relation))
        .map(|times| times.len())
        .sum();
    let caches = cpus.iter().map(|cpu| (cpu.node, cpu.cache)).unique().count();
    let row = match map.bands.len() {
        rows if rows == cpus.len() => "a CPU",
        rows if rows == caches => "a last-level cache, and a square the median of its pairs",
        _ => "some neighbouring CPUs, and a square the median of its pairs",
    };
    format!(
        "It measured {measured} of {}. A row is {row}. The columns have the order of the rows, which is by node (n), cache and core.",
        count(cpus.len() * cpus.len().saturating_sub(1) / 2, "pair")
    )
}

fn by_relation(map: &CpuMap) -> Table {
    let mut rows = Vec::new();
    for relation in RELATIONS {
        let Some(sleeping) = map.of_relation(Exchange::Sleeping, relation) else { continue };
        rows.push(vec![
            relation.map_or("unknown".into(), |relation| relation.to_string()),
            sleeping.len().to_string(),
            time(sleeping.median()),
            time(sleeping[0]),
            time(sleeping[sleeping.len() - 1]),
            map.of_relation(Exchange::Spinning, relation)
                .map_or(ABSENT.into(), |times| time(times.median())),
        ]);
    }
    Table::plain(["relation", "pairs", "futex", "fastest", "slowest", "spinning"], rows)
}

/// A digit for each square. Bars part the nodes, and spaces the caches.
fn as_text(heat: &Heat) -> Vec<String> {
    let mut lines = Vec::new();
    for (band, squares) in heat.bands.iter().zip(&heat.squares) {
        let mut line = String::new();
        for (column, square) in heat.bands.iter().zip(squares) {
            match column.border {
                Border::Node => line.push('|'),
                Border::Cache if heat.bands.len() <= 24 => line.push(' '),
                Border::Cache | Border::None => {}
            }
            line.push(square.map_or('.', |value| char::from(b'0' + heat.shade(value) as u8)));
        }
        if band.border == Border::Node {
            lines.push(line.chars().map(|c| if c == '|' { '+' } else { '=' }).collect());
        }
        lines.push(format!("{line}  {:.1$}", band.name, WIDTH.saturating_sub(line.len() + 2)));
    }
    lines
}

fn heat_maps(name: Option<&str>, map: &CpuMap) -> Vec<(String, Heat)> {
    let title = |title: &str| name.map_or(title.into(), |name| format!("{title}, in {name}"));
    EXCHANGES
        .iter()
        .filter_map(|&(exchange, own)| {
            Some((title(own), Heat::new(bands(map), map.squares(exchange))?))
        })
        .collect()
}

fn chart(title: String, subtitle: String, heat: Heat) -> Chart {
    Chart {
        title,
        subtitle,
        value_label: String::new(),
        unit: Unit::Nanoseconds,
        body: Body::Heat(heat),
    }
}

pub fn charts(summary: &Summary<'_>, entries: &[&Entry<'_>]) -> Vec<Chart> {
    let mut charts = Vec::new();
    for (name, map) in maps(summary, entries) {
        charts.extend(
            heat_maps(name, &map)
                .into_iter()
                .map(|(title, heat)| chart(title, introduction(&map), heat)),
        );
    }
    charts
}

pub fn blocks(summary: &Summary<'_>, entries: &[&Entry<'_>]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (name, map) in maps(summary, entries) {
        blocks.extend([Block::Paragraph(introduction(&map)), Block::Table(by_relation(&map))]);
        for (title, heat) in heat_maps(name, &map) {
            let [least, most] = heat.range.map(time);
            let legend =
                format!("0 is {least} and 9 is {most}, in even ratios. A dot has no figure.");
            blocks.extend([
                Block::Subheading(title),
                Block::Paragraph(legend),
                Block::Quote(as_text(&heat)),
            ]);
        }
    }
    blocks
}
