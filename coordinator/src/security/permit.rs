//! What the request that is being handled may do to indices.
//!
//! The permit goes with the request's task. Work that has none is refused every index, so a handler that forgets to
//! [`carry`] it to another task fails, and does not run unchecked.

use shoal_model::{ClusterState, Error, ErrorKind, IndexMeta, Result};

use super::gate::{User, unauthenticated};
use super::{Authority, Needs, actions, audit};

tokio::task_local! {
    static CURRENT: Permit;
}

#[derive(Clone, Default)]
pub(crate) struct Permit {
    /// `None` may do anything.
    user: Option<User>,
    /// What is being done to the indices that are named. `None` under a privilege for the whole cluster.
    action: Option<&'static str>,
}

impl Permit {
    /// Refuses a caller who has no business on a route, whatever the request says.
    pub fn issue(authority: &Authority, needs: Needs) -> Result<Self> {
        let user = match (authority, needs) {
            (Authority::Unlimited, _) | (_, Needs::Nothing) => return Ok(Self::default()),
            (Authority::Anonymous, _) => return Err(unauthenticated()),
            (Authority::User(user), _) => user,
        };
        let on_some_index = |action| user.principal.allows_some_index(action);
        let (is_allowed, action) = match needs {
            Needs::Nothing | Needs::Login(_) => (true, Some(needs.action())),
            Needs::Cluster(action) => (user.principal.allows_cluster(action), None),
            Needs::Indices(action) => (on_some_index(action), Some(action)),
            Needs::Writes => (
                [actions::INDEX, actions::UPDATE, actions::DELETE].into_iter().any(on_some_index),
                Some(needs.action()),
            ),
        };
        if is_allowed {
            Ok(Self { user: Some(user.clone()), action })
        } else {
            Err(refusal(user, needs.action(), None))
        }
    }

    pub fn current() -> Result<Self> {
        CURRENT.try_get().map_err(|_| Error::new(ErrorKind::IllegalState, "this work is done on nobody's behalf"))
    }

    /// The same caller, doing something else.
    #[must_use]
    pub fn to(&self, action: &'static str) -> Self {
        Self { user: self.user.clone(), action: Some(action) }
    }

    pub fn run<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn call<T>(self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self, work)
    }

    pub fn is_unlimited(&self) -> bool {
        self.user.is_none() || self.action.is_none()
    }

    /// Of an index, an alias or a data stream. A pattern is allowed only if all that it can match is.
    pub fn allows(&self, name: &str) -> bool {
        self.user.as_ref().zip(self.action).is_none_or(|(user, action)| user.principal.allows_index(action, name))
    }

    pub fn allows_index(&self, index: &IndexMeta) -> bool {
        self.allows(&index.name) || index.stream().is_some_and(|stream| self.allows(stream))
    }

    pub fn check(&self, name: &str) -> Result<()> {
        match self.user.as_ref().zip(self.action) {
            Some((user, action)) if !self.allows(name) => Err(refusal(user, action, Some(name))),
            _ => Ok(()),
        }
    }

    /// Passes a name that is allowed itself, or that stands only for indices which are.
    pub fn check_name(&self, state: &ClusterState, name: &str) -> Result<()> {
        if self.allows(name) {
            return Ok(());
        }
        let mut indices = state.index_named(name).into_iter().chain(state.aliased(name)).peekable();
        if indices.peek().is_some() && indices.all(|index| self.allows_index(index)) {
            Ok(())
        } else {
            self.check(name)
        }
    }

    /// Passes an index that is allowed under any of its names.
    pub fn check_index(&self, index: &IndexMeta) -> Result<()> {
        let is_allowed = self.allows_index(index) || index.aliases.keys().any(|alias| self.allows(alias));
        if is_allowed { Ok(()) } else { self.check(&index.name) }
    }

    /// Whoever may add an index to an alias can take the alias's writes, and put documents before its readers. Nor may
    /// the new name give its maker documents that the index's own name does not.
    pub fn check_alias(&self, alias: &str, index: &str) -> Result<()> {
        self.to(actions::ALIASES).check(alias)?;
        self.check_new_name(alias, index)
    }

    pub fn check_new_name(&self, new: &str, index: &str) -> Result<()> {
        let held = actions::ON_DOCUMENTS.into_iter().map(|action| self.to(action));
        held.filter(|held| held.allows(new)).try_for_each(|held| held.check(index))
    }

    pub fn check_cluster(&self, action: &str) -> Result<()> {
        match &self.user {
            Some(user) if !user.principal.allows_cluster(action) => Err(refusal(user, action, None)),
            _ => Ok(()),
        }
    }

    /// Whose tasks alone it may touch, unless it has the route's privilege for the whole cluster.
    pub fn confinement(&self) -> Option<String> {
        let (user, action) = self.user.as_ref().zip(self.action)?;
        (!user.principal.allows_cluster(action)).then(|| user.principal.owner())
    }

    /// An id of a scroll or a point in time that only this caller can use.
    pub fn seal(&self, id: String) -> String {
        match &self.user {
            Some(user) => user.seal.close(&user.principal, &id),
            None => id,
        }
    }

    pub fn unseal<'a>(&self, id: &'a str) -> Result<&'a str> {
        let Some(user) = &self.user else { return Ok(id) };
        let foreign = || {
            audit::refusal(user, self.action.unwrap_or_default(), None);
            Error::new(ErrorKind::Security, format!("this id was not given to {}", user.principal.description()))
        };
        user.seal.open(&user.principal, id).ok_or_else(foreign)
    }
}

fn refusal(user: &User, action: &str, index: Option<&str>) -> Error {
    audit::refusal(user, action, index);
    index.into_iter().fold(user.principal.refusal(action), |error, index| error.with("index", index))
}

/// For work on another thread.
pub(crate) fn carry<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let permit = Permit::current();
    move || match permit {
        Ok(permit) => permit.call(work),
        Err(_) => work(),
    }
}
