//! A side is a place, and some things that are different there. Each flag that makes sides gives a
//! dimension, and a run has every combination of those.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::model::preparation::Facts;
use crate::model::request::Knob;
use crate::record::SOLE_VARIANT;

const MAX_SIDES: usize = 64;

#[derive(Clone, Default)]
pub enum Place {
    #[default]
    Here,
    /// The words that start another waitbench.
    Command(Vec<String>),
    Kernel(PathBuf),
}

#[derive(Clone, Default)]
pub struct Side {
    /// A part from each dimension.
    pub names: Vec<String>,
    pub place: Place,
    /// The words of the command that begins each of its turns.
    pub switch: Option<Vec<String>>,
    /// The directory of PostgreSQL's programs.
    pub postgres: Option<PathBuf>,
    /// Where commands run.
    pub directory: Option<PathBuf>,
    pub knobs: Vec<Knob>,
    /// Of PostgreSQL's servers.
    pub settings: Vec<Knob>,
    /// What a review has built it from, and the functions that this has changed in a kernel.
    pub source: Facts,
    pub changed: Option<BTreeSet<String>>,
}

impl Side {
    pub fn new(name: &str, place: Place) -> Self {
        Self { names: vec![name.into()], place, ..Self::default() }
    }

    pub fn name(&self) -> String {
        if self.names.is_empty() { SOLE_VARIANT.into() } else { self.names.join(",") }
    }

    /// The first dimension has the places, and the others have only knobs and settings.
    pub fn combine(dimensions: Vec<Vec<Self>>) -> Result<Vec<Self>> {
        let mut sides = Vec::new();
        for parts in dimensions.into_iter().multi_cartesian_product() {
            ensure!(
                sides.len() < MAX_SIDES,
                "that makes more than {MAX_SIDES} variants\n  try: fewer values"
            );
            let mut side = parts[0].clone();
            for part in parts.into_iter().skip(1) {
                side.names.extend(part.names);
                side.knobs.extend(part.knobs);
                side.settings.extend(part.settings);
            }
            sides.push(side);
        }
        Ok(sides)
    }
}
