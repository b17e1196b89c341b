//! From the config to the entry that the cluster's record is to have.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{Cloud, Identity, NodeCredentials, NodeIdentities, Pins, Stack, Target, autoscaler, dns};
use cctl_config::Config;
use cctl_error::{Code, Hint};
use cctl_kubernetes::{Authority, MirrorLogins};

use super::request::Request;
use super::{ApplyOptions, Mode, workload_identity};
use crate::exec::{Run, check_account};
use crate::invocation::Invocation;
use crate::model::{
    ClusterRecord, Error, InitStage, Inputs, KubernetesRecord, Operation, Result, StackRecord,
};
use crate::plan::limits::check_can_change;
use crate::plan::{NodeOptions, first_boot, rename, settings};
use crate::state::NewKey;

pub(super) async fn cluster_request(
    run: &mut Run<'_>,
    operation: Operation,
    mode: Mode,
    options: ApplyOptions,
    mut nodes: NodeOptions,
) -> Result<Request> {
    let (invocation, config) = (run.invocation, run.invocation.required_config()?);
    let target = invocation.target(config.provider.name())?;
    cctl_kubernetes::conceal_proxy(config, &invocation.session.secrets);
    let earlier = run
        .record()
        .cluster_record()
        .map(|recorded| rename::renamed(recorded, target, config))
        .transpose()?;
    let (earlier, place) = (earlier.as_ref(), target.config.place(config));
    let config = &config.with_gpus_decided(earlier.map(|earlier| &earlier.config));
    earlier.into_iter().try_for_each(|earlier| check_can_change(target, earlier, config))?;
    let (mut kubernetes, new_ca) = kubernetes_record(run, config, earlier, &nodes)?.unzip();
    if let Some(record) = &mut kubernetes {
        record.mirror_logins = mirror_logins(invocation, config, record, earlier, mode)?;
        record.gained_addons = earlier.map(|earlier| earlier.gained_addons(config)).unwrap_or_default();
    }
    let is_preview = mode == Mode::Check && earlier.is_none();
    let (node_identities, iam, has_placeholders) = match (
        node_identities(run, target, config).await,
        target.iam,
    ) {
        (Err(missing), Some(iam)) if is_preview && missing.code() == Code::IdentitiesMissing => {
            invocation.notice("the nodes' identities do not exist yet, so this plan has placeholders for them. Run `cctl iam create` before `cctl create`");
            let cloud = run.clouds.connect(target, &place).await?;
            (Some(iam.placeholders(&config.name, cloud.account())), None, true)
        }
        (found, _) => found.map(|(identities, iam)| (identities, iam, false))?,
    };
    let cloud = run.clouds.connect(target, &place).await?;
    iam.iter().try_for_each(|iam| check_account(cloud.as_ref(), iam))?;
    let has_autoscaler =
        autoscaler::is_needed(config, earlier.map(|earlier| (&earlier.config, &earlier.pins)));
    if iam.is_some() && has_autoscaler && !permits(run, |iam| iam.has_autoscaler) {
        invocation.advise(
            "the control plane's identity may not resize groups, so `autoscaling` has no effect yet"
                .to_owned(),
            Hint::cli("`cctl iam upgrade apply` permits that"),
        );
    }
    let repairs = config.node_groups.values().any(|group| group.auto_repair);
    if iam.is_some() && repairs && !permits(run, |iam| iam.has_auto_repair) {
        invocation.advise(
            "the control plane's identity may not replace workers, so `autoRepair` has no effect yet"
                .to_owned(),
            Hint::cli("`cctl iam upgrade apply` permits that"),
        );
    }
    let mut pins =
        invocation.unless_stopped(choose_pins(cloud.as_ref(), config, earlier, nodes.upgrade_images)).await?;
    pins.has_node_templates |= has_autoscaler;
    for idle in pins.network_zones.difference(&pins.zones_in_use(config)) {
        invocation.notice(format!(
            "no group uses {idle} any more. Its network stays, and is billed, until the cluster is terminated"
        ));
    }
    if let Some(KubernetesRecord { roll, .. }) = &mut kubernetes {
        let is_upgrading = nodes.upgrade_images || roll.is_open && !roll.images.is_empty();
        roll.images = if is_upgrading { pins.images.clone() } else { BTreeMap::new() };
    }
    nodes.check_names(&pins)?;
    let (made_key, new_key) = ssh_key(invocation, config, earlier)?;
    let mut cluster = ClusterRecord {
        config: config.clone(),
        pins,
        node_identities,
        started_groups: started_groups(run, target, config).await?,
        made_key,
        kubernetes,
        worker_version: None,
    };
    earlier.into_iter().for_each(|earlier| first_boot::mark_outdated(&mut cluster, earlier));
    for node in first_boot::outdated_control_plane(&cluster) {
        if !nodes.replace.contains(&node) {
            nodes.replace.push(node);
        }
    }
    let settings = settings::at_start(&cluster, earlier);
    if let Some(record) = &mut cluster.kubernetes {
        record.settings = settings;
    }
    let mut goal = match &run.record().cluster {
        Some(recorded) => recorded.with_cluster(cluster),
        None => StackRecord::new(
            target,
            &config.name,
            cloud.account(),
            &place.region,
            Inputs::Cluster(Box::new(cluster)),
        ),
    };
    workload_identity::add_issuer(run, cloud.as_ref(), &mut goal, earlier).await?;
    Ok(Request {
        new_key,
        new_ca: new_ca.flatten(),
        nodes,
        has_placeholders,
        ..Request::new(operation, mode, goal, options)
    })
}

fn permits(run: &Run<'_>, has_it: fn(&cctl_cloud::IamOptions) -> bool) -> bool {
    run.record().iam.iter().any(|iam| matches!(&iam.inputs, Inputs::Iam { options, .. } if has_it(options)))
}

/// `earlier` has its groups under the config's keys.
pub(super) async fn choose_pins(
    cloud: &dyn Cloud,
    config: &Config,
    earlier: Option<&ClusterRecord>,
    upgrade_images: bool,
) -> cctl_cloud::Result<Pins> {
    let mut pins = target_pins(cloud, config, earlier, upgrade_images).await?;
    dns::pin_zone(cloud.dns(), config, &mut pins, earlier.map(|earlier| &earlier.pins)).await?;
    Ok(pins)
}

/// Keeps the pins of `earlier`, unless there is a reason to ask the cloud again.
async fn target_pins(
    cloud: &dyn Cloud,
    config: &Config,
    earlier: Option<&ClusterRecord>,
    upgrade_images: bool,
) -> cctl_cloud::Result<Pins> {
    let Some(ClusterRecord { config: applied, pins, kubernetes, .. }) = earlier else {
        return cloud.pin(config, None).await;
    };
    let open_roll = kubernetes.as_ref().map(|kubernetes| &kubernetes.roll).filter(|roll| roll.is_open);
    let is_unchanged = (&applied.provider, &applied.node_groups, &applied.network)
        == (&config.provider, &config.node_groups, &config.network);
    let mut kept = pins.clone();
    match open_roll {
        _ if upgrade_images => kept.images.clear(),
        Some(roll) => kept.images.extend(roll.images.clone()),
        None if is_unchanged => return Ok(kept),
        None => {}
    }
    cloud.pin(config, Some(&kept)).await
}

/// The autoscaled groups that exist.
pub(super) async fn started_groups(
    run: &Run<'_>,
    target: &Target,
    config: &Config,
) -> Result<BTreeSet<String>> {
    let autoscaled = config.node_groups.iter().filter(|(_, group)| group.autoscaling.is_some());
    let mut started: BTreeSet<_> = autoscaled.map(|(key, _)| key.clone()).collect();
    if !started.is_empty() {
        let existing = target.state.node_groups(&run.engine.state(Stack::Cluster).await?);
        started.retain(|key| existing.keys().any(|known| rename::current_key(config, known) == key));
    }
    Ok(started)
}

/// The earlier record, and with it a new CA if there was none, or its key was lost before it reached a node.
fn kubernetes_record(
    run: &Run<'_>,
    config: &Config,
    earlier: Option<&ClusterRecord>,
    nodes: &NodeOptions,
) -> Result<Option<(KubernetesRecord, Option<Authority>)>> {
    if config.kubernetes.is_none() && nodes.rotate_join_token {
        let hint = Hint::cli("leave out --rotate-join-token");
        return Err(Error::new(
            Code::InvalidArguments,
            "a cluster without `kubernetes` has no join token",
            hint,
        ));
    } else if config.kubernetes.is_none() {
        return Ok(None);
    }
    let (mut record, new_ca) = match earlier.and_then(|earlier| earlier.kubernetes.clone()) {
        Some(earlier)
            if earlier.stage != InitStage::New
                || earlier.source.is_some()
                || run.files.ca(&earlier.ca_certificate)?.is_some() =>
        {
            (KubernetesRecord { restore: None, ..earlier }, None)
        }
        earlier => {
            let (ca, fresh) = Authority::generate()?;
            let ca_certificate = ca.certificate.clone();
            let record = match earlier {
                // The nodes that run are still recognised by the secrets that they have.
                Some(earlier) => {
                    let credentials = NodeCredentials { ca_hash: fresh.ca_hash, ..earlier.credentials };
                    KubernetesRecord { ca_certificate, credentials, ..earlier }
                }
                // Only a new cluster has backups without being asked.
                None => KubernetesRecord {
                    backups: Some(Default::default()),
                    ..KubernetesRecord::new(config, ca_certificate, fresh)
                },
            };
            (record, Some(ca))
        }
    };
    if nodes.rotate_join_token {
        record.credentials.join_token = cctl_kubernetes::new_join_token()?;
    }
    cctl_kubernetes::conceal(&record.credentials, &run.invocation.session.secrets);
    Ok(Some((record, new_ca)))
}

/// Their fingerprint. A check needs no password, and without one takes the same keys for the same logins.
fn mirror_logins(
    invocation: &Invocation,
    config: &Config,
    record: &KubernetesRecord,
    earlier: Option<&ClusterRecord>,
    mode: Mode,
) -> Result<Option<String>> {
    let logins = MirrorLogins::read(config, &invocation.workspace.path(""), &invocation.session.secrets);
    match logins.fingerprint(&record.credentials.control_plane_proof) {
        Err(error) if mode == Mode::Check => {
            invocation.notice(format!("this plan cannot show a changed password, since {error}"));
            let keys = |config: &Config| config.kubernetes.as_ref().map(|own| own.mirrors.logins.clone());
            let is_same = earlier.is_some_and(|earlier| keys(&earlier.config) == keys(config));
            Ok(if is_same { record.mirror_logins.clone() } else { Some("unknown".to_owned()) })
        }
        fingerprint => Ok(fingerprint?),
    }
}

/// The public half of the key that cctl makes for a config without one, and that key if it is new.
fn ssh_key(
    invocation: &Invocation,
    config: &Config,
    earlier: Option<&ClusterRecord>,
) -> Result<(Option<String>, Option<NewKey>)> {
    if config.kubernetes.is_none() && earlier.is_some_and(|earlier| earlier.config.ssh != config.ssh) {
        invocation.notice("running nodes keep the SSH keys that they started with; only new nodes get these");
    }
    if !config.ssh.public_keys.is_empty() {
        return Ok((None, None));
    }
    if let Some(made) = earlier.and_then(|earlier| earlier.made_key.clone()) {
        return Ok((Some(made), None));
    }
    let path = invocation.workspace.ssh_key_file();
    // Whoever names that very file has brought it, and has a copy.
    if config.state.is_some() && invocation.ssh_key_file.as_ref() != Some(&path) {
        invocation.notice(format!(
            "the nodes' SSH key will be only in {}. On a runner that is thrown away, set `ssh.publicKeys`",
            path.display()
        ));
    }
    let key = NewKey::find_or_make(&invocation.workspace)?;
    Ok((Some(key.public()), Some(key)))
}

/// Those that the config names, or else those that `iam create` made, with their stack.
async fn node_identities(
    run: &Run<'_>,
    target: &Target,
    config: &Config,
) -> Result<(Option<NodeIdentities>, Option<Identity>)> {
    let Some(iam) = target.iam else { return Ok((None, None)) };
    if let Some(named) = iam.named(config) {
        return Ok((Some(named), None));
    }
    let (name, region, record) = (target.name(), target.config.place(config).region, run.record());
    let Some(StackRecord { identity, .. }) = record.iam.as_ref().filter(|_| record.is_created(Stack::Iam))
    else {
        let hint = Hint::cli("run `cctl iam create`, or name existing ones in cctl.yaml")
            .or_on_server("name existing ones in the config");
        return Err(Error::new(Code::IdentitiesMissing, "the nodes have no identities to run as", hint));
    };
    if (identity.target.as_str(), &identity.region) != (name, &region) {
        return Err(Error::new(
            Code::IdentitiesConflict,
            format!(
                "the identities were made for {} {}, and cctl.yaml says {name} {region}",
                identity.target, identity.region
            ),
            Hint::cli("correct the region, or run `cctl iam destroy` and `cctl iam create` again")
                .or_on_server("correct the region"),
        ));
    }
    let made = iam.made(&run.engine.state(Stack::Iam).await?).ok_or_else(|| {
        Error::new(
            Code::StackIncomplete,
            "the IAM state lacks its outputs",
            Hint::cli("run `cctl iam upgrade apply`"),
        )
    })?;
    Ok((Some(made), Some(identity.clone())))
}
