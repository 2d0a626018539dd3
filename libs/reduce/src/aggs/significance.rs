//! How much more common a term is in some documents than in their background.

use shoal_dsl::aggs::Heuristic;
use shoal_model::{Error, Result};
use shoal_script::{Context, Runner, Scripts, Value};

/// How many documents have a term, out of how many.
#[derive(Clone, Copy, Debug)]
pub struct Frequencies {
    pub subset: u64,
    pub subset_size: u64,
    pub superset: u64,
    pub superset_size: u64,
}

pub struct Significance<'a> {
    heuristic: &'a Heuristic,
    script: Option<Runner>,
}

impl<'a> Significance<'a> {
    pub fn new(heuristic: &'a Heuristic, scripts: &Scripts) -> Result<Self> {
        let script = match heuristic {
            Heuristic::Script(script) => Some(scripts.compile(script, Context::SignificanceHeuristic)?.runner()?),
            _ => None,
        };
        Ok(Self { heuristic, script })
    }

    pub fn score(&mut self, frequencies: Frequencies) -> Result<f64> {
        let Frequencies { subset, subset_size, superset, superset_size } = frequencies;
        if let Some(script) = &mut self.script {
            let params = [
                ("_subset_freq", subset),
                ("_subset_size", subset_size),
                ("_superset_freq", superset),
                ("_superset_size", superset_size),
            ];
            params.into_iter().for_each(|(name, value)| script.set_param(name, Value::from(value as i64)));
            return script.run()?.to_double();
        }
        Ok(match *self.heuristic {
            Heuristic::MutualInformation { negatives, superset } => {
                let table = Table::new(frequencies, superset)?;
                table.signed(table.mutual_information(), negatives)
            }
            Heuristic::ChiSquare { negatives, superset } => {
                let table = Table::new(frequencies, superset)?;
                table.signed(table.chi_square(), negatives)
            }
            Heuristic::Gnd { superset } => Table::new(frequencies, superset)?.closeness(),
            Heuristic::Percentage if superset > 0 => subset as f64 / superset as f64,
            Heuristic::Jlh if subset_size > 0 && superset_size > 0 => {
                let (inside, outside) =
                    (subset as f64 / subset_size as f64, superset.max(1) as f64 / superset_size as f64);
                (inside - outside).max(0.0) * (inside / outside)
            }
            _ => 0.0,
        })
    }
}

/// Documents, by whether they have the term and then by whether they are in the subset.
struct Table([[f64; 2]; 2]);

impl Table {
    fn new(frequencies: Frequencies, includes_subset: bool) -> Result<Self> {
        let Frequencies { subset, subset_size, superset, superset_size } = frequencies;
        let inside = [subset_size as f64 - subset as f64, subset as f64];
        let background = [superset_size as f64 - superset as f64, superset as f64];
        let table = [0, 1].map(|has| [background[has] - if includes_subset { inside[has] } else { 0.0 }, inside[has]]);
        if table.as_flattened().iter().any(|&count| count < 0.0) {
            return Err(Error::illegal_argument(
                "the background does not contain the documents that are aggregated: set [background_is_superset] to false",
            ));
        }
        Ok(Self(table))
    }

    fn with_term(&self, has: usize) -> f64 {
        self.0[has][0] + self.0[has][1]
    }

    fn in_subset(&self, is: usize) -> f64 {
        self.0[0][is] + self.0[1][is]
    }

    fn total(&self) -> f64 {
        self.with_term(0) + self.with_term(1)
    }

    /// A term that is rarer in the subset scores lowest, unless `negatives` are wanted.
    fn signed(&self, score: f64, negatives: bool) -> f64 {
        let is_rarer = self.0[1][1] / self.in_subset(1) < self.0[1][0] / self.in_subset(0);
        if score.is_nan() || is_rarer && !negatives { f64::NEG_INFINITY } else { score }
    }

    fn mutual_information(&self) -> f64 {
        let term = |(has, is): (usize, usize)| match self.0[has][is] {
            0.0 => 0.0,
            count => count / self.total() * (self.total() * count / (self.with_term(has) * self.in_subset(is))).ln(),
        };
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(term).iter().sum::<f64>() / std::f64::consts::LN_2
    }

    fn chi_square(&self) -> f64 {
        let [[neither, only_subset], [only_term, both]] = self.0;
        let margins = self.in_subset(1) * self.with_term(1) * self.with_term(0) * self.in_subset(0);
        self.total() * (both * neither - only_subset * only_term).powi(2) / margins
    }

    /// Falls from 1 as the normalised Google distance grows.
    fn closeness(&self) -> f64 {
        let (term, subset, both) = (self.with_term(1), self.in_subset(1), self.0[1][1]);
        match both {
            0.0 => 0.0,
            _ if term == both && subset == both => 1.0,
            _ => (-(term.max(subset).ln() - both.ln()) / (self.total().ln() - term.min(subset).ln())).exp(),
        }
    }
}
