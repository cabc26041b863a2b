//! A clock that stands still between a side's turns.

use std::ops::Range;
use std::time::SystemTime;

/// Since 1970, or between two moments.
pub type Micros = u64;

/// Each pause, with the sum of those before it.
#[derive(Default)]
pub struct OwnTime(Vec<(Range<Micros>, Micros)>);

fn micros(time: SystemTime) -> Micros {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as Micros
}

impl OwnTime {
    pub fn new(pauses: &[Range<SystemTime>]) -> Self {
        let mut all = Vec::new();
        let mut sum = 0;
        for pause in pauses {
            let (start, end) = (micros(pause.start), micros(pause.end));
            all.push((start..end, sum));
            sum += end.saturating_sub(start);
        }
        Self(all)
    }

    pub fn at(&self, wall: Micros) -> Micros {
        match self.0[..self.0.partition_point(|(pause, _)| pause.start <= wall)].last() {
            Some((pause, before)) => pause.start - before + wall.saturating_sub(pause.end),
            None => wall,
        }
    }

    pub fn span(&self, [start, end]: [SystemTime; 2]) -> Range<Micros> {
        self.at(micros(start))..self.at(micros(end))
    }
}
