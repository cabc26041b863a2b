//! Seeded noise, in the shapes that real trials show.

use strum::VariantArray;

#[derive(Clone, Copy, Debug, VariantArray)]
pub enum Noise {
    Skewed,
    TwoPeaked,
    Drifting,
}

impl Noise {
    /// The logarithms of successive measurements.
    pub fn series(self, random: &mut fastrand::Rng, length: usize) -> Vec<f64> {
        let sample = |position: usize| {
            let delay = -0.03 * (1.0 - random.f64()).ln();
            match self {
                Self::Skewed => delay,
                Self::TwoPeaked => delay / 3.0 + if random.f64() < 0.35 { 0.3 } else { 0.0 },
                Self::Drifting => delay + 0.2 * position as f64 / length as f64,
            }
        };
        (0..length).map(sample).collect()
    }
}
