//! The Prometheus metrics of a process. The [`catalog`] describes them all, and each crate registers its own once.

pub mod catalog;

use parking_lot::Mutex;
use prometheus::core::Collector;
pub use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use prometheus::{HistogramOpts, Opts, TextEncoder};

const SECONDS: [f64; 17] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0];

static SAMPLERS: Mutex<Vec<Box<dyn Fn() + Send>>> = Mutex::new(Vec::new());

pub struct Description {
    constant: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
    /// The kinds of process that have it.
    pub roles: &'static str,
}

impl Description {
    pub fn name(&self) -> String {
        format!("shoal_{}", self.constant.to_lowercase())
    }
}

pub struct Metric<M> {
    description: Description,
    make: fn(Opts, &[&str]) -> prometheus::Result<M>,
}

impl<M: Collector + Clone + 'static> Metric<M> {
    /// Once in a process.
    pub fn register(&self) -> M {
        let Description { labels, help, .. } = self.description;
        let metric = (self.make)(Opts::new(self.description.name(), help), labels);
        let metric = metric.and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric));
        metric.expect("a metric has a well-formed name, and is registered once")
    }
}

impl Metric<IntCounterVec> {
    /// One series for each value of its only label, which all start at zero.
    pub fn register_each<const N: usize>(&self, values: [&str; N]) -> [IntCounter; N] {
        let all = self.register();
        values.map(|value| all.with_label_values(&[value]))
    }
}

impl Metric<IntGauge> {
    /// Registers a gauge that is read at each scrape.
    pub fn sample(&self, read: impl Fn() -> u64 + Send + 'static) {
        let gauge = self.register();
        before_scrape(move || gauge.set(read() as i64));
    }
}

pub trait Kind: Sized {
    const NAME: &str;
    fn make(options: Opts, labels: &[&str]) -> prometheus::Result<Self>;
}

macro_rules! kinds {
    ($($name:literal: $single:ty, $labelled:ty, $options:expr;)*) => {$(
        impl Kind for $single {
            const NAME: &str = $name;
            fn make(options: Opts, _: &[&str]) -> prometheus::Result<Self> {
                Self::with_opts($options(options))
            }
        }
        impl Kind for $labelled {
            const NAME: &str = $name;
            fn make(options: Opts, labels: &[&str]) -> prometheus::Result<Self> {
                Self::new($options(options), labels)
            }
        }
    )*};
}

kinds! {
    "counter": IntCounter, IntCounterVec, std::convert::identity;
    "gauge": IntGauge, IntGaugeVec, std::convert::identity;
    "histogram": Histogram, HistogramVec, in_seconds;
}

fn in_seconds(options: Opts) -> HistogramOpts {
    HistogramOpts::from(options).buckets(SECONDS.into())
}

pub fn before_scrape(update: impl Fn() + Send + 'static) {
    SAMPLERS.lock().push(Box::new(update));
}

/// All metrics, as text.
pub fn scrape() -> String {
    SAMPLERS.lock().iter().for_each(|update| update());
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_else(|error| format!("{error}\n"))
}
