//! The policies that the nodes' roles have in moto, against the calls of the controller and the driver.

use serde_json::Value;

use super::policy::{Call, allows};
use super::published::{Cluster, image_pulls};
use crate::production::{Network, make_network};
use crate::testbed::{Engine, Site, scenarios};

const ADVICE: &str = "`cctl iam upgrade apply` keeps it to its own";

/// It is also the name of the role's instance profile.
fn role(site: &Site, kind: &str) -> String {
    let roles = site.cloud.call("iam", "ListRoles").all("RoleName");
    roles.into_iter().find(|role| role.ends_with(kind)).unwrap()
}

fn statements(site: &Site, kind: &str) -> Vec<Value> {
    let role = role(site, kind);
    let names =
        site.cloud.call("iam", &format!("ListRolePolicies RoleName={role}")).all("PolicyNames/member");
    let document = |name: String| -> Value {
        let text = site.cloud.call("iam", &format!("GetRolePolicy RoleName={role} PolicyName={name}"));
        let (decoded, _) =
            form_urlencoded::parse(text.one("PolicyDocument").as_bytes()).into_owned().next().unwrap();
        serde_json::from_str(&decoded).unwrap()
    };
    let documents: Vec<_> = names.into_iter().map(document).collect();

    // IAM's limit is 10,240 characters, and cctl may fill 4,000 with the isolation. Longer regions take some more.
    let grants = documents.iter().filter(|document| document["Statement"][0]["Effect"] == "Allow");
    assert!(grants.map(|document| document.to_string().len()).sum::<usize>() <= 6050);
    documents.iter().flat_map(|document| document["Statement"].as_array().unwrap().clone()).collect()
}

/// As seen from one of its control-plane nodes.
fn cluster(site: &Site, node: &str) -> Cluster {
    let outputs = site.ok("output -o json").json()["outputs"].take();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let instance = text(&outputs["control_plane_nodes"][node]["id"]);
    Cluster { name: text(&outputs["name"]), vpc: text(&outputs["vpc_id"]), instance }
}

/// One that has other roles, in the same VPC as `neighbor`.
fn stranger(name: &str, neighbor: &Cluster) -> Cluster {
    Cluster { name: format!("{name}-ffffffff"), vpc: neighbor.vpc.clone(), instance: "i-2".into() }
}

fn use_existing_network(site: &mut Site) {
    let Network { vpc, private: [b, c], .. } = make_network(site);
    site.append(&format!(
        "network: {{ existing: {{ id: {vpc}, subnets: [{b}, {c}] }}, internalLoadBalancer: true }}"
    ));
}

/// Each call of a cluster's control plane, and whether it must be allowed.
fn expectations(own: &Cluster) -> Vec<(Call, bool)> {
    let other = stranger("production", own);
    let allowed =
        [own.calls_on_nothing(), own.calls_on_volumes(), own.calls_on_the_rest(), image_pulls()].concat();
    let denied = [other.calls_on_volumes(), other.calls_on_the_rest(), own.withheld_calls()].concat();
    let allowed = allowed.iter().map(|call| (own.makes(call), true));
    allowed.chain(denied.iter().map(|call| (own.makes(call), false))).collect()
}

fn first_surprise<'a>(statements: &[Value], expected: &'a [(Call, bool)]) -> Option<&'a (Call, bool)> {
    expected.iter().find(|(call, is_allowed)| allows(statements, call) != *is_allowed)
}

#[track_caller]
fn assert_verdicts(statements: &[Value], expected: &[(Call, bool)]) {
    let surprise = first_surprise(statements, expected);
    assert!(surprise.is_none(), "this call, and whether it should be allowed: {surprise:#?}");
}

#[track_caller]
fn assert_all(statements: &[Value], caller: &Cluster, calls: &[Call], are_allowed: bool) {
    assert_verdicts(statements, &Vec::from_iter(calls.iter().map(|call| (caller.makes(call), are_allowed))));
}

#[track_caller]
fn assert_each_statement_is_needed(statements: &[Value], expected: &[(Call, bool)]) {
    assert_verdicts(statements, expected);
    for (index, statement) in statements.iter().enumerate() {
        let others = [&statements[..index], &statements[index + 1..]].concat();
        assert!(first_surprise(&others, expected).is_some(), "no call depends on {statement:#}");
    }
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn a_control_plane_reaches_only_the_clusters_that_share_its_role_and_the_volumes_in_use() {
    let site = Site::new(Engine::Tofu);
    let mut guest = site.fresh_runner();
    site.use_made_identities();
    site.create_iam();
    assert!(!site.ok("create --yes").text().contains(ADVICE));
    let staging = cluster(&site, "main-0");
    assert_each_statement_is_needed(&statements(&site, "-control-plane"), &expectations(&staging));
    site.ok("iam upgrade check --exit-code");

    let worker = statements(&site, "-worker");
    assert_each_statement_is_needed(
        &worker,
        &Vec::from_iter(image_pulls().into_iter().map(|call| (call, true))),
    );
    assert_all(&worker, &staging, &[staging.calls_on_nothing(), staging.calls_on_volumes()].concat(), false);

    // A cluster from another workspace works with the roles at once.
    let [control_plane, worker] = ["-control-plane", "-worker"].map(|kind| role(&site, kind));
    guest.edit("name: demo", "name: guest");
    guest.edit(
        "controlPlane: nodes, worker: nodes",
        &format!("controlPlane: {control_plane}, worker: {worker}"),
    );
    use_existing_network(&mut guest);
    guest.ok("create --yes");
    let sharer = cluster(&guest, "main-0");
    let own_calls =
        [sharer.calls_on_nothing(), sharer.calls_on_volumes(), sharer.calls_on_the_rest()].concat();
    assert_all(&statements(&site, "-control-plane"), &sharer, &own_calls, true);

    let predecessor = stranger("old", &sharer);
    attach_volume_of(&site, &predecessor, &sharer.instance);
    site.expect(3, "iam upgrade check --exit-code");
    site.ok("iam upgrade apply --yes");
    let shared = statements(&site, "-control-plane");
    assert_each_statement_is_needed(&shared, &[expectations(&staging), expectations(&sharer)].concat());
    assert_all(
        &shared,
        &sharer,
        &[predecessor.calls_on_volumes(), staging.calls_on_volumes()].concat(),
        true,
    );
    assert_all(&shared, &sharer, &predecessor.calls_on_the_rest(), false);

    let key = format!("aws:ResourceTag/kubernetes.io/cluster/{}", staging.name);
    let lent =
        stranger("production", &staging).calls_on_volumes().into_iter().map(|call| call.with(&key, "shared"));
    assert_all(&shared, &staging, &Vec::from_iter(lent), true);
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn a_rebuilt_workspace_keeps_a_detached_volume_within_reach() {
    let site = Site::new(Engine::Tofu);
    site.use_made_identities();
    site.create_iam();
    site.ok("create --yes");
    let own = cluster(&site, "main-0");
    let volume = attach_volume_of(&site, &stranger("old", &own), &own.instance);
    site.ok("iam upgrade apply --yes");
    let detach = format!("DetachVolume VolumeId={volume} InstanceId={} Device=/dev/sdf", own.instance);
    site.cloud.call("ec2", &detach);
    let before = statements(&site, "-control-plane");

    scenarios::attach(&site).ok("iam upgrade check --exit-code");

    assert_eq!(statements(&site, "-control-plane"), before);
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn the_autoscaler_is_permitted_once_it_is_needed_and_only_for_the_clusters_own_groups() {
    let site = Site::new(Engine::Tofu);
    site.use_made_identities();
    site.create_iam();
    site.ok("create --yes");
    let own = cluster(&site, "main-0");
    assert_all(&statements(&site, "-control-plane"), &own, &own.calls_on_scaling_groups(true), false);

    site.edit("worker, count: 1", "worker, count: 1, autoscaling: { min: 0, max: 2 }");
    site.append("kubernetes: { version: 1.34.3 }");
    site.ok("iam upgrade apply --yes");

    let permitted = statements(&site, "-control-plane");
    assert_verdicts(&permitted, &expectations(&own));
    assert_all(&permitted, &own, &own.calls_on_scaling_groups(true), true);
    assert_all(&permitted, &own, &own.calls_on_scaling_groups(false), false);
    assert_all(&permitted, &own, &stranger("production", &own).calls_on_scaling_groups(true), false);
    site.ok("iam upgrade check --exit-code");
}

/// Returns the id of the new volume.
fn attach_volume_of(site: &Site, owner: &Cluster, instance: &str) -> String {
    let mut call =
        "CreateVolume AvailabilityZone=eu-central-1b Size=1 TagSpecification.1.ResourceType=volume"
            .to_owned();
    for ((key, value), number) in owner.volume_tags().into_iter().zip(1..) {
        call += &format!(
            " TagSpecification.1.Tag.{number}.Key={key} TagSpecification.1.Tag.{number}.Value={value}"
        );
    }
    let volume = site.cloud.call("ec2", &call).one("volumeId");
    site.cloud.call("ec2", &format!("AttachVolume VolumeId={volume} InstanceId={instance} Device=/dev/sdf"));
    volume
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn a_user_who_may_not_change_the_roles_is_told_and_new_nodes_are_followed() {
    let mut site = Site::new(Engine::Terraform);
    site.use_made_identities();
    use_existing_network(&mut site);
    site.create_iam();
    site.cloud.refuse("PutRolePolicy", "AccessDenied", "not authorized to perform iam:PutRolePolicy");
    site.ok("create --yes").says(ADVICE);
    site.cloud.calm();

    // The cluster has run unconfined by now, so only a plan that the user sees confines it.
    site.ok("upgrade apply --yes").says(ADVICE);
    let first = cluster(&site, "main-0");
    assert_all(
        &statements(&site, "-control-plane"),
        &first,
        &stranger("other", &first).calls_on_volumes(),
        true,
    );
    site.ok("iam upgrade apply --yes");
    assert_verdicts(&statements(&site, "-control-plane"), &expectations(&first));

    site.edit("control-plane, count: 1", "control-plane, count: 3");
    assert!(!site.ok("upgrade apply --yes").text().contains(ADVICE));
    assert_verdicts(&statements(&site, "-control-plane"), &expectations(&cluster(&site, "main-2")));
    site.ok("iam upgrade check --exit-code");
}
