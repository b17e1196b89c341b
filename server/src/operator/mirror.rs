//! What matters of some objects, kept current by a watch.

use std::collections::BTreeMap;
use std::fmt::Debug;

use futures_util::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::explain::{Failure, Result};

/// By namespace and name.
pub type Digests<T> = BTreeMap<(String, String), T>;

pub struct Mirror<T> {
    /// `None` until the first list has ended. Once one has worked, a broken watch changes nothing.
    seen: watch::Receiver<Option<Result<Digests<T>, String>>>,
    task: JoinHandle<()>,
}

impl<T: PartialEq + Send + Sync + 'static> Mirror<T> {
    /// `changes` hears of each digest that comes, goes or changes.
    pub fn start<K>(
        api: Api<K>,
        config: watcher::Config,
        digest: impl Fn(K) -> T + Send + 'static,
        changes: watch::Sender<()>,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let (sender, seen) = watch::channel(None::<Result<Digests<T>, String>>);
        let mut events = watcher(api, config.page_size(50)).default_backoff().boxed();
        let task = tokio::spawn(async move {
            let (key, mut listed) =
                (|one: &K| (one.namespace().unwrap_or_default(), one.name_any()), Digests::new());
            while let Some(event) = events.next().await {
                let has_changed = sender.send_if_modified(|seen| match (event, &mut *seen) {
                    (Ok(Event::Init), _) => {
                        listed.clear();
                        false
                    }
                    (Ok(Event::InitApply(one)), _) => {
                        listed.insert(key(&one), digest(one));
                        false
                    }
                    (Ok(Event::InitDone), _) => {
                        *seen = Some(Ok(std::mem::take(&mut listed)));
                        true
                    }
                    (Ok(Event::Apply(one)), Some(Ok(known))) => {
                        let (key, new) = (key(&one), digest(one));
                        let is_new = known.get(&key) != Some(&new);
                        known.insert(key, new);
                        is_new
                    }
                    (Ok(Event::Delete(one)), Some(Ok(known))) => known.remove(&key(&one)).is_some(),
                    (Err(error), None | Some(Err(_))) => seen.replace(Err(error.to_string())).is_none(),
                    _ => false,
                });
                if has_changed {
                    changes.send_replace(());
                }
            }
        });
        Self { seen, task }
    }

    /// `what` names the objects in an error.
    pub async fn read<R>(&self, what: &str, look: impl FnOnce(&Digests<T>) -> R) -> Result<R> {
        let mut seen = self.seen.clone();
        let seen = seen.wait_for(Option::is_some).await.expect("the task runs while the mirror lives");
        let seen = seen.as_ref().expect("it was waited for").as_ref();
        seen.map(look).map_err(|error| Failure::new(format!("cannot watch {what}: {error}")))
    }
}

impl<T> Drop for Mirror<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
