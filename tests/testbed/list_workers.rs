//! Prints the workers that a target lists, since no command does before Kubernetes runs. It takes
//! the cluster's identity as JSON, and runs in a workspace with that test's credentials.

use std::io::Write;

use cctl_engine::{Secrets, State};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let identity = serde_json::from_str(&std::env::args().nth(1).ok_or("no identity")?)?;
    let config = cctl_config::load("cctl.yaml".as_ref(), &cctl_cloud::check)?;
    let state = State::parse(std::fs::read("cctl-data/cluster/terraform.tfstate")?, "the state")?;
    let target = cctl_cloud::target(config.provider.name()).ok_or("no target")?;
    let cloud = target.connect(&target.place(&config), &Secrets::default()).await?;
    let workers = cloud.workers(&identity, &state).await?;
    let listed: Value =
        workers.iter().map(|worker| json!([worker.group, worker.id, worker.address])).collect();
    Ok(writeln!(std::io::stdout(), "{listed}")?)
}
