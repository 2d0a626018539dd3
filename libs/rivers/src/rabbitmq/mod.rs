//! A RabbitMQ queue whose messages are bulk lines. The queue is the position: a message leaves it only once the index
//! has its writes, or they are on record as rejected.

mod message;
mod transport;

use std::convert::Infallible;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, BasicRejectOptions, QueueDeclareOptions};
use lapin::types::ShortString;
use lapin::{Channel, Connection};
use serde_json::Value;
use shoal_model::Result;
use shoal_model::chance::wall_clock_millis;
use tokio::time::{Instant, timeout_at};

use crate::options::Options;
use crate::{BATCH_BYTES, Backlog, Endpoint, Phase, Rejection, Sink};

const MEASURE_EVERY: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub struct Rabbit {
    pub(crate) endpoint: Endpoint,
    vhost: ShortString,
    queue: ShortString,
    prefetch: u16,
    /// Patterns of the indices that a message may name, besides the river's own.
    pub other_indices: Vec<String>,
}

impl Rabbit {
    pub(crate) fn parse(given: &Value) -> Result<Self> {
        let mut options = Options::of("rabbitmq", given)?;
        let endpoint = Endpoint::parse(&mut options, [5672, 5671])?;
        let (vhost, queue) = (options.text("vhost")?.unwrap_or_else(|| "/".into()), options.required("queue")?);
        let short = |key, text| ShortString::try_new(text).map_err(|_| options.fault(key, "at most 255 bytes"));
        let (vhost, queue) = (short("vhost", vhost)?, short("queue", queue)?);
        if endpoint.password.is_none() {
            return Err(options.fault("password", "given"));
        }
        let prefetch = options.number("prefetch", 1..=10_000, 100)?;
        let other_indices = options.texts("other_indices")?.unwrap_or_default();
        options.finish().map(|()| Self { endpoint, vhost, queue, prefetch, other_indices })
    }

    pub(crate) fn subject(&self) -> String {
        format!("the queue [{}] of the virtual host [{}]", self.queue, self.vhost)
    }

    /// That the login works, and the queue exists.
    pub async fn check(&self, name: &str) -> Result<()> {
        let (_connection, channel) = self.open(name).await?;
        self.waiting(&channel).await.map(drop)
    }

    pub async fn run(&self, name: &str, sink: &dyn Sink) -> Result<Infallible> {
        // When these are dropped, the broker puts back what has not been acknowledged.
        let (_connection, channel) = self.open(name).await?;
        self.ask(channel.basic_qos(self.prefetch, Default::default())).await?;
        // A second consumer, such as a driver that is cut off, would take some messages out of their order.
        let exclusive = BasicConsumeOptions { exclusive: true, ..Default::default() };
        let consume = channel.basic_consume(self.queue.clone(), ShortString::default(), exclusive, Default::default());
        let mut consumer = self.ask(consume).await?;
        sink.enter(Phase::Following);
        let mut measure_at = Instant::now() + MEASURE_EVERY;
        loop {
            let (mut deliveries, mut bytes) = (Vec::new(), 0);
            let mut next = timeout_at(measure_at, consumer.next()).await.ok();
            while let Some(delivery) = next {
                let delivery = delivery.ok_or_else(|| self.endpoint.failure("it no longer has the queue"))?;
                let delivery = delivery.map_err(|error| self.endpoint.failure(error))?;
                bytes += delivery.data.len();
                deliveries.push(delivery);
                next = (bytes < BATCH_BYTES).then(|| consumer.next().now_or_never()).flatten();
            }
            self.settle(&channel, &deliveries, sink).await?;
            if Instant::now() >= measure_at {
                let (now, waiting) = (wall_clock_millis(), self.waiting(&channel).await?);
                sink.measured(Backlog::Messages(waiting), (waiting == 0 && bytes < BATCH_BYTES).then_some(now));
                measure_at = Instant::now() + MEASURE_EVERY;
            }
        }
    }

    async fn settle(&self, channel: &Channel, deliveries: &[Delivery], sink: &dyn Sink) -> Result<()> {
        if deliveries.is_empty() {
            return Ok(());
        }
        // To stop between a write and its acknowledgement would have it made again.
        let _held = sink.hold().await;
        let (mut writes, mut origins, mut rejections) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_rejected = vec![false; deliveries.len()];
        for (origin, delivery) in deliveries.iter().enumerate() {
            match message::parse(&delivery.data, sink.index(), &self.other_indices, delivery.redelivered) {
                Ok(parsed) => writes.extend(parsed),
                Err(error) => {
                    is_rejected[origin] = true;
                    rejections.push(Rejection::new(sink.index(), None, &error, &delivery.data));
                }
            }
            origins.resize(writes.len(), origin);
        }
        sink.reject(rejections).await;
        sink.write(&writes).await.into_iter().for_each(|place| is_rejected[origins[place]] = true);
        for (delivery, is_rejected) in deliveries.iter().zip(is_rejected) {
            let is_sent = match is_rejected {
                // To the queue's dead-letter exchange, if it has one.
                true => self.ask(delivery.reject(BasicRejectOptions { requeue: false })).await?,
                false => self.ask(delivery.ack(Default::default())).await?,
            };
            if !is_sent {
                return Err(self.endpoint.failure("the connection has ended"));
            }
        }
        // An acknowledgement has no answer. Once this has one, the broker has taken them all.
        self.waiting(channel).await.map(drop)
    }

    async fn open(&self, name: &str) -> Result<(Connection, Channel)> {
        let connection = transport::connect(&self.endpoint, self.vhost.as_str(), name).await?;
        let channel = self.ask(connection.create_channel()).await?;
        Ok((connection, channel))
    }

    /// The messages that have not been delivered. The queue is its owner's to declare.
    async fn waiting(&self, channel: &Channel) -> Result<u64> {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queue = self.ask(channel.queue_declare(self.queue.clone(), passive, Default::default())).await?;
        Ok(queue.message_count().into())
    }

    async fn ask<T>(&self, call: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        self.endpoint.within(ANSWER_WITHIN, async { call.await.map_err(|error| self.endpoint.failure(error)) }).await
    }
}
