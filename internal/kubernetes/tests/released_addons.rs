//! A cluster that a released cctl created keeps its add-ons, but for security fixes.

use std::path::Path;

use cctl_cloud::Place;
use cctl_config::{Autoscaling, DefaultAddon, Kubernetes, Role};
use cctl_kubernetes::addons::{self, Installed, Request};

/// The revisions that cctl 0.1.0 recorded for a generated config, by target and minor version.
#[rustfmt::skip]
const RELEASED: [(&str, u32, &[&str]); 15] = [
    ("aws", 33, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-aws v1.33.0 (dd172a02)", "aws-ebs-csi-driver v1.49.0 (491d5e5a)"]),
    ("aws", 34, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-aws v1.34.0 (0b3d6df9)", "aws-ebs-csi-driver v1.49.0 (491d5e5a)"]),
    ("aws", 35, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-aws v1.35.0 (9f326bb0)", "aws-ebs-csi-driver v1.49.0 (491d5e5a)"]),
    ("azure", 33, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-azure v1.33.3 (81cf0a6b)", "azuredisk-csi-driver v1.33.5 (4839f1d4)"]),
    ("azure", 34, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-azure v1.34.10 (f8657f87)", "azuredisk-csi-driver v1.33.5 (4839f1d4)"]),
    ("azure", 35, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-azure v1.35.5 (2a9aa09c)", "azuredisk-csi-driver v1.33.5 (4839f1d4)"]),
    ("gcp", 33, &["Flannel v0.27.4 (00a5a1ad)", "cloud-provider-gcp v33.1.1 (1cd5e161)", "gcp-compute-persistent-disk-csi-driver v1.17.3 (88f4684e)"]),
    ("gcp", 34, &["Flannel v0.27.4 (00a5a1ad)", "cloud-provider-gcp v33.1.1 (1cd5e161)", "gcp-compute-persistent-disk-csi-driver v1.17.3 (88f4684e)"]),
    ("gcp", 35, &["Flannel v0.27.4 (00a5a1ad)", "cloud-provider-gcp v35.0.0 (3cc41c16)", "gcp-compute-persistent-disk-csi-driver v1.17.3 (88f4684e)"]),
    ("openstack", 33, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-openstack v1.33.1 (5a2f710e)", "cinder-csi-plugin v1.33.1 (fa0d6291)"]),
    ("openstack", 34, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-openstack v1.34.1 (97907473)", "cinder-csi-plugin v1.34.1 (22b44185)"]),
    ("openstack", 35, &["Flannel v0.27.4 (575ad14a)", "cloud-provider-openstack v1.35.0 (f79c8ab1)", "cinder-csi-plugin v1.35.0 (b491c177)"]),
    ("qemu", 33, &["Flannel v0.27.4 (575ad14a)"]),
    ("qemu", 34, &["Flannel v0.27.4 (575ad14a)"]),
    ("qemu", 35, &["Flannel v0.27.4 (575ad14a)"]),
];

fn revisions(target: &str, kubernetes: Kubernetes, recorded: &[&str]) -> Result<Vec<String>, String> {
    let target = cctl_cloud::target(target).unwrap();
    let profile = target.profile;
    let scope = profile.scope.as_ref().map(|scope| scope.example.to_owned());
    // Azure's revisions cover the region, and this was the example of 0.1.0.
    let region = if target.name() == "azure" { "westeurope" } else { profile.region.example };
    let mut config = target.config.starter("demo", &Place { region: region.to_owned(), scope }, None);
    config.kubernetes = Some(kubernetes);
    // With 0.1.0, this key only set tags.
    for group in config.node_groups.values_mut().filter(|_| profile.has_scaling_groups()) {
        group.autoscaling = (group.role == Role::Worker).then_some(Autoscaling { min: 1, max: 9 });
    }
    let names = DefaultAddon::ALL.map(|addon| addon.name().to_owned());
    let installed: Installed = names.into_iter().zip(recorded.iter().map(ToString::to_string)).collect();
    let request = Request { target, config: &config, installed: &installed, root: Path::new("") };
    let all = addons::AddonSet::read(request)
        .map(|addons| addons.for_running_cluster(request, &[].into()).revisions());
    let mut all = all.map_err(|error| error.to_string())?;
    // Every such cluster is offered it, and no other new add-on.
    assert_eq!(all.pop().unwrap().0, DefaultAddon::NetworkPolicy.name());
    Ok(all.into_iter().map(|(_, revision)| revision).collect())
}

fn titles(revisions: &[impl AsRef<str>]) -> Vec<&str> {
    revisions.iter().map(|revision| revision.as_ref().split(" (").next().unwrap()).collect()
}

#[test]
fn only_the_addons_with_a_security_fix_are_applied_again() {
    for (target, minor, recorded) in RELEASED {
        let now = revisions(target, Kubernetes::new(&format!("1.{minor}.0")), recorded).unwrap();
        assert_eq!(titles(&now), titles(recorded));
        for (old, new) in recorded.iter().zip(&now) {
            let fixes = [
                ("cloud-provider-openstack", "no access to /etc/kubernetes"),
                ("azuredisk", "no access to /etc/kubernetes"),
                ("gcp-compute-persistent-disk", "new volumes closed to other clusters"),
            ];
            match fixes.into_iter().find(|(addon, _)| old.starts_with(addon)) {
                Some((_, fix)) => assert!(new.contains(fix), "{new}"),
                None => assert_eq!(old, new),
            }
        }
    }
}

#[test]
fn a_release_changes_on_request_or_when_kubernetes_leaves_it_behind() {
    let (target, _, recorded) = RELEASED[1];
    let newest = |minor| revisions(target, Kubernetes::new(minor), &[]).unwrap();
    let upgraded = |minor| revisions(target, Kubernetes::new(minor), recorded).unwrap();
    assert_eq!(upgraded("1.35.0"), [recorded[0], &newest("1.35.0")[1], recorded[2]]);
    assert_eq!(upgraded("1.36.0"), newest("1.36.0"));

    let mut kubernetes = Kubernetes::new("1.34.0");
    kubernetes.addons.releases.cloud_controller = Some("v1.34.3".into());
    let named = revisions(target, kubernetes, recorded).unwrap();
    assert_eq!(
        titles(&named),
        ["Flannel v0.27.4", "cloud-provider-aws v1.34.3", "aws-ebs-csi-driver v1.49.0"]
    );
}

#[test]
fn a_release_from_a_newer_cctl_is_not_downgraded() {
    let error = revisions("qemu", Kubernetes::new("1.34.0"), &["Flannel v9.0.0 (00000000)"]).unwrap_err();
    assert_eq!(error, "the cluster's pod network is Flannel v9.0.0, which this cctl does not know");
}
