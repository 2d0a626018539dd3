//! The models of `moving_avg`.

use shoal_model::{Error, ErrorKind, Result};

use super::param::{Body, Param, params};

#[derive(Clone, Debug)]
pub struct MovingAverage {
    pub window: usize,
    /// How many buckets to forecast.
    pub predict: usize,
    /// Whether to fit the model's weights to the data first.
    pub minimize: bool,
    pub model: Model,
    /// Of the level, the trend and the season, as far as the model has them.
    pub weights: [f64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Simple,
    Linear,
    Ewma,
    Holt,
    HoltWinters { period: usize, multiplicative: bool, pad: bool },
}

impl Model {
    /// How many weights it has.
    pub fn weights(self) -> usize {
        match self {
            Self::Simple | Self::Linear => 0,
            Self::Ewma => 1,
            Self::Holt => 2,
            Self::HoltWinters { .. } => 3,
        }
    }
}

pub(super) fn parse(body: &Body, own: &[Param]) -> Result<MovingAverage> {
    let seasonal = Model::HoltWinters { period: 1, multiplicative: false, pad: true };
    let models = [
        ("simple", Model::Simple),
        ("linear", Model::Linear),
        ("ewma", Model::Ewma),
        ("holt", Model::Holt),
        ("holt_winters", seasonal),
    ];
    let mut average =
        MovingAverage { window: 5, predict: 0, minimize: false, model: Model::Simple, weights: [0.3, 0.1, 0.3] };
    let (mut settings, mut minimize) = (None, None);
    for &param in own {
        match param.key {
            "window" => average.window = param.size("window", body.name)?,
            "predict" => average.predict = param.size("predict", body.name)?,
            "minimize" => minimize = Some(param.boolean()?),
            "model" => average.model = param.choice(&models)?,
            "settings" => settings = Some(param.object()?),
            _ => return Err(param.unexpected(body.name)),
        }
    }
    settings
        .into_iter()
        .flat_map(|settings| params("settings", settings))
        .try_for_each(|param| average.set(param, body.name))?;
    average.minimize = minimize.unwrap_or(average.model.weights() == 3);
    if average.minimize && average.model.weights() == 0 {
        return Err(Error::validation([format!("The model cannot be minimized for aggregation [{}]", body.name)]));
    }
    if let Model::HoltWinters { period, .. } = average.model
        && average.window < 2 * period
    {
        return Err(Error::illegal_argument(format!(
            "Field [window] must be at least twice as large as the period when using Holt-Winters.  Value provided \
             was [{}], which is less than (2*period) == {}",
            average.window,
            2 * period
        )));
    }
    Ok(average)
}

impl MovingAverage {
    fn set(&mut self, param: Param, name: &str) -> Result<()> {
        let weight = ["alpha", "beta", "gamma"][..self.model.weights()].iter().position(|key| *key == param.key);
        match (weight, param.key, &mut self.model) {
            (Some(place), ..) => {
                self.weights[place] = param.double()?;
                if !(0.0..=1.0).contains(&self.weights[place]) {
                    return Err(param.illegal(format!("Parameter [{}] must be between 0-1 inclusive", param.key)));
                }
            }
            (_, "period", Model::HoltWinters { period, .. }) => *period = param.size("period", name)?,
            (_, "type", Model::HoltWinters { multiplicative, .. }) => {
                *multiplicative = param.choice(&[("add", false), ("mult", true)])?
            }
            (_, "pad", Model::HoltWinters { pad, .. }) => *pad = param.boolean()?,
            (_, key, _) => return Err(Error::new(ErrorKind::Parse, format!("Unrecognized parameter(s): [{key}]"))),
        }
        Ok(())
    }
}
