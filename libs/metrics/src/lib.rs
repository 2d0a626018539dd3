//! The Prometheus metrics of a process. Every name gets the prefix `shoal_`.
//!
//! Each crate declares its own once, in a static. No label may grow with the data: none names an index or a shard.

use parking_lot::Mutex;
use prometheus::core::Collector;
pub use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use prometheus::{HistogramOpts, Opts, TextEncoder};

const SECONDS: [f64; 17] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0];

static SAMPLERS: Mutex<Vec<Box<dyn Fn() + Send>>> = Mutex::new(Vec::new());

pub fn counter(name: &str, help: &str) -> IntCounter {
    registered(IntCounter::with_opts(options(name, help)))
}

pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    registered(IntCounterVec::new(options(name, help), labels))
}

/// One series for each value of a label, which all start at zero.
pub fn counters_for<const N: usize>(name: &str, help: &str, label: &str, values: [&str; N]) -> [IntCounter; N] {
    let all = counters(name, help, &[label]);
    values.map(|value| all.with_label_values(&[value]))
}

pub fn gauge(name: &str, help: &str) -> IntGauge {
    registered(IntGauge::with_opts(options(name, help)))
}

pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    registered(IntGaugeVec::new(options(name, help), labels))
}

pub fn timer(name: &str, help: &str) -> Histogram {
    registered(Histogram::with_opts(HistogramOpts::from(options(name, help)).buckets(SECONDS.into())))
}

pub fn timers(name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    registered(HistogramVec::new(HistogramOpts::from(options(name, help)).buckets(SECONDS.into()), labels))
}

/// Declares a gauge that is read at each scrape.
pub fn sample(name: &str, help: &str, read: impl Fn() -> u64 + Send + 'static) {
    let gauge = gauge(name, help);
    before_scrape(move || gauge.set(read() as i64));
}

pub fn before_scrape(update: impl Fn() + Send + 'static) {
    SAMPLERS.lock().push(Box::new(update));
}

/// All metrics, as text.
pub fn scrape() -> String {
    SAMPLERS.lock().iter().for_each(|update| update());
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_else(|error| format!("{error}\n"))
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("shoal")
}

fn registered<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric));
    metric.expect("a metric has a well-formed name, and is declared once")
}
