//! Reading a request's body, within the size limit and the memory budget.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Body;
use hyper::header::{CONTENT_ENCODING, EXPECT};
use parking_lot::Mutex;
use shoal_model::Result;
use shoal_resources::{Budget, Reservation};

use super::compression::Encoding;
use super::errors::Failure;
use crate::Coordinator;
use crate::coordinator::INLINE_BYTES;
use crate::metrics::METRICS;

/// How long a client may pause in the middle of a body.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(60);
/// Beyond that pause, a body must arrive this fast on average, or it could hold its memory for ever.
const LEAST_BYTES_A_SECOND: usize = 16 << 10;
/// How long the rest of a refused body is read and thrown away.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(30);
/// What JSON typically grows by when it is decompressed.
const USUAL_RATIO: usize = 8;

pub(crate) trait Readable: Body<Data = Bytes, Error: std::fmt::Display + Send> + Unpin + Send + 'static {}

impl<B: Body<Data = Bytes, Error: std::fmt::Display + Send> + Unpin + Send + 'static> Readable for B {}

/// The memory that one request holds. It returns to the budget when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Charge(Arc<(Budget, Mutex<Option<Reservation>>)>);

impl Charge {
    pub fn new(budget: &Budget) -> Self {
        Self(Arc::new((budget.clone(), Mutex::new(None))))
    }

    /// Fails with a 429 if the budget cannot spare `bytes` more.
    pub fn add(&self, bytes: usize) -> Result<()> {
        let (budget, held) = &*self.0;
        match &mut *held.lock() {
            Some(reservation) => reservation.grow(bytes)?,
            none => *none = Some(budget.try_reserve(bytes, "<http_request>")?),
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.0.1.lock().as_ref().map_or(0, Reservation::bytes)
    }
}

/// The whole body, decompressed.
pub(super) async fn read(
    coordinator: &Coordinator,
    headers: &HeaderMap,
    mut body: impl Readable,
    charge: &Charge,
) -> Result<Bytes, Failure> {
    let limit = coordinator.config.max_content_length;
    if let Err(refusal) = check_declared(coordinator, body.size_hint().lower() as usize) {
        discard(headers, body);
        return Err(refusal);
    }
    let received = receive(&mut body, limit, charge).await;
    if received.is_err() {
        discard(&HeaderMap::new(), body);
    }
    let received = received?;
    METRICS.received_bytes.inc_by(received.len() as u64);
    let Some(name) = headers.get(CONTENT_ENCODING).filter(|_| !received.is_empty()) else { return Ok(received) };
    let Some(encoding) = Encoding::named(&String::from_utf8_lossy(name.as_bytes()))? else { return Ok(received) };
    let charge = charge.clone();
    let cost = received.len().saturating_mul(USUAL_RATIO);
    let decompressed = coordinator.compute(cost, move || encoding.decompress(&received, limit, &charge)).await?;
    decompressed.map(Bytes::from).ok_or_else(|| too_large(limit))
}

/// A body that cannot fit is refused before it takes memory from those that can.
fn check_declared(Coordinator { config, .. }: &Coordinator, bytes: usize) -> Result<(), Failure> {
    match bytes {
        _ if bytes > config.max_content_length => Err(too_large(config.max_content_length)),
        ..INLINE_BYTES => Ok(()),
        _ => Ok(config.budget.try_reserve(bytes, "<http_request>").map(drop)?),
    }
}

/// Reads a body that is refused, so that its sender gets to read why.
pub(super) fn discard(headers: &HeaderMap, mut body: impl Readable) {
    // Reading from a client that waits for `100 Continue` would invite the body.
    if !headers.contains_key(EXPECT) && !body.is_end_stream() {
        let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, discard));
    }
}

async fn receive(body: &mut impl Readable, limit: usize, charge: &Charge) -> Result<Bytes, Failure> {
    let declared = body.size_hint().lower() as usize;
    let (mut whole, began) = (Vec::new(), tokio::time::Instant::now());
    while !body.is_end_stream() {
        let behind = began.elapsed().saturating_sub(Duration::from_secs((whole.len() / LEAST_BYTES_A_SECOND) as u64));
        let frame = match tokio::time::timeout(PAUSE_TIMEOUT.saturating_sub(behind), body.frame()).await {
            Ok(Some(Ok(frame))) => frame,
            Ok(Some(Err(error))) => return Err(Failure::Http(400, format!("cannot read the request body: {error}"))),
            Ok(None) => break,
            Err(_) => {
                return Err(Failure::Http(
                    408,
                    "the request body has stopped, or is arriving at under 16 KB a second".into(),
                ));
            }
        };
        let Ok(chunk) = frame.into_data() else { continue };
        if whole.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        // Only bytes that have arrived are charged: declaring a length must not be enough to use up the budget.
        charge.add(chunk.len())?;
        if whole.is_empty() {
            if body.is_end_stream() {
                return Ok(chunk);
            }
            whole.reserve_exact(declared);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

fn too_large(limit: usize) -> Failure {
    Failure::Http(413, format!("the request body is larger than http.max_content_length [{limit}] bytes"))
}
