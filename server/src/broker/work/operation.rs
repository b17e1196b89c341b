//! One operation, from its lease to its stored result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cctl_engine::Urgency;
use serde_json::{Map, Value};
use tokio::task::JoinSet;

use super::{Keeper, LEASE, access, cluster, memo, module};
use crate::broker::definition::Use;
use crate::broker::store::{Deployment, Key, Order, Progress, Task};
use crate::cluster::persist;
use crate::explain::{Failure, Result, shortened};
use crate::log;

/// An operation that itself ends the broker, as by the memory that it takes, must not do so for ever.
const MOST_ATTEMPTS: u32 = 3;
/// For an engine that was stopped at the time limit.
const GRACE: Duration = Duration::from_mins(5);
const DESCRIPTION_BYTES: usize = 3000;

/// A failure's reason, if nothing was changed.
pub const GUARDED: &str = "Guarded";

#[derive(Default)]
pub struct Done {
    pub outputs: Map<String, Value>,
    pub description: Option<String>,
}

pub async fn carry_out(keeper: Arc<Keeper>, mut deployment: Deployment) {
    let _subject = log::Subject::new(&keeper.lease.key);
    let (began, _helpers) = (Instant::now(), helpers(&keeper));
    log::info(format!(
        "{:?} begins, as attempt {}",
        deployment.operation.task, deployment.operation.attempts
    ));
    let outcome = match keeper.open(&keeper.lease.key).await {
        Ok(_) if deployment.operation.attempts > MOST_ATTEMPTS => Err(Failure::new(format!(
            "the broker was cut off {MOST_ATTEMPTS} times during this operation\nnext: try again"
        ))),
        Ok(_) => perform(&keeper, &mut deployment).await,
        Err(failure) => Err(failure),
    };
    let is_late = began.elapsed() > keeper.broker.time_limit;
    let stored = match outcome {
        Err(_) if is_late => {
            let fault = format!(
                "it was stopped after {:?}\nnext: try again, or have --time-limit raised",
                keeper.broker.time_limit
            );
            conclude(&keeper, deployment, Err(Failure::new(fault))).await
        }
        // The scheduler stores what the plot has, and frees the lease.
        Err(_) if keeper.stop.requested().is_some() => {
            deployment.operation.attempts -= 1;
            put(&keeper, &keeper.lease.key, &deployment).await
        }
        outcome => conclude(&keeper, deployment, outcome).await,
    };
    stored.unwrap_or_else(log::warn);
}

/// They end when the set is dropped.
fn helpers(keeper: &Arc<Keeper>) -> JoinSet<()> {
    let (mut helpers, keeper) = (JoinSet::new(), keeper.clone());
    helpers.spawn(async move {
        let stop = async {
            if keeper.broker.stop.sleep(keeper.broker.time_limit).await.is_ok() {
                keeper.stop.request(Urgency::Graceful);
                tokio::time::sleep(GRACE).await;
                keeper.stop.request(Urgency::Forced);
            }
            keeper.stop.request(Urgency::Graceful);
        };
        tokio::join!(stop, keeper.follow(), keeper.renew());
    });
    helpers
}

async fn perform(keeper: &Arc<Keeper>, deployment: &mut Deployment) -> Result<Option<String>> {
    let (key, task, store) = (&keeper.lease.key, deployment.operation.task, &keeper.broker.store);
    let bindings = if key.binding.is_empty() { store.bindings(&key.instance).await? } else { Vec::new() };
    let in_binding = |key: &Key, failure: Failure| Failure::new(format!("the {key}: {failure}"));
    if task == Task::Delete {
        for (key, mut binding) in bindings {
            // A cluster's accounts go with it.
            if binding.order.as_ref().is_some_and(|order| order.plan().cluster.is_none()) {
                destroy(keeper, &key, &binding).await.map_err(|failure| in_binding(&key, failure))?;
            }
            binding.operation.task = Task::Delete;
            settle(keeper, &key, &mut binding, Ok(None)).await?;
            put(keeper, &key, &binding).await?;
        }
        return destroy(keeper, key, deployment).await.map(|()| None);
    }

    let order =
        deployment.change.clone().or(deployment.order.clone()).expect("only a deletion ends an order");
    let done = converge(keeper, key, &order, deployment, None).await?;
    // Even if a binding now fails, no later update may take the instance back. It tries the binding again.
    (deployment.order, deployment.outputs) = (Some(order.clone()), done.outputs);
    for (key, mut binding) in bindings.into_iter().filter(|(_, binding)| binding.is_made) {
        let Some(old) = binding.order.take().filter(|old| old.offer.version != order.offer.version) else {
            continue;
        };
        let schema = order.offer.schema(order.plan(), Use::Bind);
        let parameters = old.parameters.into_iter().filter(|(name, _)| schema.has(name)).collect();
        let new = Order { parameters, origin: old.origin, ..order.clone() };
        binding.operation.task = Task::Upgrade;
        let done = converge(keeper, &key, &new, &binding, Some(deployment))
            .await
            .map_err(|failure| in_binding(&key, failure))?;
        (binding.order, binding.outputs) = (Some(new), done.outputs);
        keeper.close(&key).await?;
        put(keeper, &key, &binding).await?;
    }
    Ok(done.description)
}

/// `instance` is that of a binding, if it is newer than the stored one.
async fn converge(
    keeper: &Arc<Keeper>,
    key: &Key,
    order: &Order,
    own: &Deployment,
    instance: Option<&Deployment>,
) -> Result<Done> {
    let instance = match instance {
        Some(instance) => instance.clone(),
        None => instance_of(keeper, key).await?,
    };
    match &order.plan().cluster {
        Some(_) if key.binding.is_empty() => cluster::converge(keeper, key, order, own).await,
        Some(plan) => access::grant(keeper, key, &instance, plan).await,
        None => module::converge(keeper, key, order, own.operation.task, &instance.outputs).await,
    }
}

async fn destroy(keeper: &Arc<Keeper>, key: &Key, own: &Deployment) -> Result<()> {
    let Some(order) = &own.order else { return Ok(()) };
    match &order.plan().cluster {
        Some(_) if key.binding.is_empty() => cluster::terminate(keeper, key, order).await,
        Some(_) => access::revoke(keeper, key, &instance_of(keeper, key).await?).await,
        None => {
            module::destroy(keeper, key, order, own.is_made, &instance_of(keeper, key).await?.outputs).await
        }
    }
}

async fn instance_of(keeper: &Keeper, key: &Key) -> Result<Deployment> {
    let instance = keeper.broker.store.get(&key.of_instance()).await?;
    instance.ok_or_else(|| {
        Failure::new("the store has lost the instance\nnext: restore it from a backup of the database")
    })
}

/// Writes an outcome into the deployment, once its workspace is stored.
async fn settle(
    keeper: &Keeper,
    key: &Key,
    deployment: &mut Deployment,
    outcome: Result<Option<String>>,
) -> Result<()> {
    let doubts = memo::Memo::read(&keeper.plot.workspace(key)).ok().and_then(|memo| memo.warning());
    persist(LEASE, async || keeper.close(key).await).await?;
    let (change, operation) = (deployment.change.take(), &mut deployment.operation);
    operation.is_refused = outcome.as_ref().is_err_and(|failure| failure.reason == Some(GUARDED));
    (operation.progress, operation.description) = match outcome {
        Ok(description) => (Progress::Succeeded, description.unwrap_or_else(|| "Done".to_owned())),
        Err(failure) => (Progress::Failed, failure.message),
    };
    operation.has_doubts = doubts.is_some();
    let parts = [Some(shortened(&operation.description, DESCRIPTION_BYTES)), doubts];
    operation.description = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let line =
        format!("{:?} has ended as {:?}: {}", operation.task, operation.progress, operation.description);
    if operation.progress == Progress::Failed || operation.has_doubts {
        log::warn(line)
    } else {
        log::info(line)
    }
    match (operation.progress, operation.task) {
        (Progress::Succeeded, Task::Delete) => {
            (deployment.order, deployment.outputs, deployment.is_made) = Default::default()
        }
        (Progress::Succeeded, _) => {
            (deployment.order, deployment.is_made) = (change.or(deployment.order.take()), true)
        }
        _ => {}
    }
    Ok(())
}

async fn conclude(
    keeper: &Keeper,
    mut deployment: Deployment,
    outcome: Result<Option<String>>,
) -> Result<()> {
    let (store, lease) = (&keeper.broker.store, &keeper.lease);
    settle(keeper, &lease.key, &mut deployment, outcome).await?;
    persist(LEASE, async || {
        let mut turn = store.turn_under(lease).await?;
        turn.put(&lease.key, &deployment).await?;
        turn.release(lease).await?;
        turn.end().await
    })
    .await?;
    keeper.plot.remove()
}

async fn put(keeper: &Keeper, key: &Key, deployment: &Deployment) -> Result<()> {
    let mut turn = keeper.broker.store.turn_under(&keeper.lease).await?;
    turn.put(key, deployment).await?;
    turn.end().await
}
