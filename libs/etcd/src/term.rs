//! Winning the election, keeping it, and writing only while it is kept.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use etcd_client::{Client, Compare, CompareOp, KeyValue, PutOptions, Txn, TxnOp, TxnOpResponse};
use shoal_model::{Error, ErrorKind, Node, Result, StateVersion};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::client::{Etcd, PATIENCE};

/// How long a dead master holds the election.
const TIME_TO_LIVE: Duration = Duration::from_secs(5);
/// Less than that, since an etcd leader that is cut off renews leases until it notices.
const CERTAIN_FOR: Duration = Duration::from_secs(4);
const RENEW_EVERY: Duration = Duration::from_millis(500);
/// Only candidates poll, and they are few. A watch would have to be moved off members that fail.
const POLL_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Term {
    etcd: Arc<Etcd>,
    lease: i64,
    pub revision: i64,
    certain_until: watch::Receiver<Instant>,
    renewal: AbortHandle,
}

impl Drop for Term {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

fn ended() -> Error {
    Error::new(ErrorKind::NoMaster, "this master's term has ended")
}

fn got(response: &TxnOpResponse) -> Option<&KeyValue> {
    if let TxnOpResponse::Get(response) = response { response.kvs().first() } else { None }
}

impl Term {
    pub async fn campaign(etcd: &Arc<Etcd>, node: &Node) -> Result<Self> {
        loop {
            match etcd.get("master", PATIENCE).await? {
                None => {
                    if let Some(term) = Self::claim(etcd, node).await? {
                        return Ok(term);
                    }
                }
                Some(held) if is_predecessor(&held, node) => revoke(etcd, held.lease()).await,
                Some(_) => {}
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Takes the election from whoever holds it.
    pub async fn seize(etcd: &Arc<Etcd>, node: &Node) -> Result<Self> {
        loop {
            etcd.call(PATIENCE, |mut client: Client| async move { client.delete(etcd.key("master"), None).await })
                .await?;
            if let Some(term) = Self::claim(etcd, node).await? {
                return Ok(term);
            }
        }
    }

    async fn claim(etcd: &Arc<Etcd>, node: &Node) -> Result<Option<Self>> {
        let (asked, key, seconds) = (Instant::now(), etcd.key("master"), TIME_TO_LIVE.as_secs() as i64);
        let grant = |mut client: Client| async move { client.lease_grant(seconds, None).await };
        let lease = etcd.call(PATIENCE, grant).await?.id();
        let value = serde_json::to_vec(node).map_err(|error| Error::new(ErrorKind::IllegalState, error.to_string()))?;
        let put = TxnOp::put(&*key, value, Some(PutOptions::new().with_lease(lease)));
        let txn = Txn::new()
            .when([Compare::create_revision(&*key, CompareOp::Equal, 0)])
            .and_then([put, TxnOp::get(&*key, None)])
            .or_else([TxnOp::get(&*key, None)]);
        let responses = etcd.call(CERTAIN_FOR, |client| transact(client, txn.clone())).await?.op_responses();
        // The lease tells, and not the comparison: an attempt whose answer was lost may have won.
        let Some(held) = responses.last().and_then(got).filter(|held| held.lease() == lease) else { return Ok(None) };
        let (renewed, certain_until) = watch::channel(asked + CERTAIN_FOR);
        let renewal = tokio::spawn(renew(etcd.clone(), lease, renewed)).abort_handle();
        Ok(Some(Self { etcd: etcd.clone(), lease, revision: held.create_revision(), certain_until, renewal }))
    }

    pub fn is_certain(&self) -> bool {
        Instant::now() < *self.certain_until.borrow()
    }

    pub async fn lapsed(&self) {
        let mut certain_until = self.certain_until.clone();
        while self.is_certain() {
            let until = *certain_until.borrow_and_update();
            tokio::select! {
                () = sleep_until(until) => {}
                changed = certain_until.changed() => if changed.is_err() { return },
            }
        }
    }

    pub async fn resign(&self) {
        self.renewal.abort();
        revoke(&self.etcd, self.lease).await;
    }

    /// Applies `operations` if this term still holds and the head is `from`, and moves the head `to` a version.
    /// An attempt that arrives late finds the head moved on, or repeats what was done. Returns etcd's revision.
    pub async fn write(
        &self,
        from: Option<StateVersion>,
        to: Option<StateVersion>,
        mut operations: Vec<TxnOp>,
    ) -> Result<i64> {
        let (master, head) = (self.etcd.key("master"), self.etcd.key("head"));
        let at_from = match from {
            Some(from) => Compare::value(&*head, CompareOp::Equal, from.to_string()),
            None => Compare::create_revision(&*head, CompareOp::Equal, 0),
        };
        operations.extend((to != from).then(|| match to {
            Some(to) => TxnOp::put(&*head, to.to_string(), None),
            None => TxnOp::delete(&*head, None),
        }));
        // Revisions start again in an etcd that was wiped, so the lease is compared as well.
        let is_elected = Compare::create_revision(&*master, CompareOp::Equal, self.revision);
        let txn = Txn::new()
            .when([is_elected, Compare::lease(&*master, CompareOp::Equal, self.lease), at_from])
            .and_then(operations)
            .or_else([TxnOp::get(master, None), TxnOp::get(head, None)]);

        // No error rules a write out: etcd applies the one that exceeds its quota, and then refuses it.
        let unknown = |why| Error::new(ErrorKind::OutcomeUnknown, "etcd did not confirm the change").caused_by(why);
        let attempts = AtomicUsize::new(0);
        let attempt = |client| {
            attempts.fetch_add(1, Relaxed);
            transact(client, txn.clone())
        };
        let response = self.etcd.call(PATIENCE, attempt).await.map_err(unknown)?;
        let revision = response.header().map_or(0, |header| header.revision());
        if response.succeeded() {
            return Ok(revision);
        } else if attempts.load(Relaxed) == 1 {
            return Err(ended());
        }
        let found = response.op_responses();
        let is_held = found.first().and_then(got).is_some_and(|held| held.lease() == self.lease);
        let head = found.last().and_then(got).map(KeyValue::value);
        let has_moved = head == to.map(|to| to.to_string()).as_deref().map(str::as_bytes);
        if is_held && has_moved { Ok(revision) } else { Err(unknown(ended())) }
    }
}

async fn transact(mut client: Client, txn: Txn) -> Result<etcd_client::TxnResponse, etcd_client::Error> {
    client.txn(txn).await
}

/// A process that had this node's name and address has surely ended, and its lease need not run out.
fn is_predecessor(held: &KeyValue, node: &Node) -> bool {
    serde_json::from_slice::<Node>(held.value()).is_ok_and(|holder| holder.id == node.id)
}

/// If this fails, the lease runs out by itself.
async fn revoke(etcd: &Etcd, lease: i64) {
    let revoked = etcd.call(Duration::ZERO, |mut client: Client| async move { client.lease_revoke(lease).await });
    drop(timeout(CERTAIN_FOR, revoked).await);
}

async fn renew(etcd: Arc<Etcd>, lease: i64, certain_until: watch::Sender<Instant>) {
    loop {
        let asked = Instant::now();
        let renewed =
            etcd.call(Duration::ZERO, |mut client: Client| async move { client.lease_keep_alive(lease).await });
        let is_renewed = renewed.await.is_ok();
        match etcd.get("master", Duration::ZERO).await.map(|held| held.map(|held| held.lease())) {
            Ok(holder) if holder != Some(lease) => {
                certain_until.send_replace(asked);
                return;
            }
            Ok(_) if is_renewed => {
                certain_until.send_replace(asked + CERTAIN_FOR);
                sleep_until(asked + RENEW_EVERY).await;
            }
            _ => sleep(POLL_EVERY).await,
        }
    }
}
