//! Plots as data.

use crate::analysis::Verdict;
use crate::model::metric::Unit;
use crate::stats::Estimate;

/// Charts one below the other, under some lines of text.
pub struct Poster {
    pub notes: Vec<String>,
    pub alerts: Vec<String>,
    pub charts: Vec<Chart>,
}

#[derive(Clone)]
pub struct Chart {
    pub title: String,
    pub subtitle: String,
    /// These two are of the measured values.
    pub value_label: String,
    pub unit: Unit,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    /// Values against a number, each with a band for its interval.
    Lines {
        x_label: String,
        x_names: Vec<(f64, String)>,
        lines: Vec<Series>,
    },
    /// One value and its interval in each row.
    Dots(Vec<Dot>),
    /// The same for changes in percent, around zero.
    Changes(Vec<Dot>),
    /// A table in which each column has a scale of its own.
    Bars {
        rows: Vec<String>,
        columns: Vec<Bars>,
    },
    Heat(super::Heat),
}

#[derive(Clone)]
pub struct Bars {
    pub title: String,
    pub bars: Vec<Option<Bar>>,
}

#[derive(Clone)]
pub struct Bar {
    pub value: Estimate,
    pub text: String,
}

#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub points: Vec<(f64, Estimate)>,
}

#[derive(Clone)]
pub struct Dot {
    pub name: String,
    pub value: Estimate,
    pub verdict: Option<Verdict>,
}
