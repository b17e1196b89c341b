//! The config that `mini up` writes, and the flags that shape it.

use std::io::Read;
use std::path::{Path, PathBuf};

use cctl_cloud::Place;
use cctl_config::provider::qemu::Accelerator;
use cctl_config::{Config, Kubernetes, Patch, PatchTarget, PatchType, PodNetwork, Provider, Role};
use cctl_lifecycle::{Code, Error, Result};
use clap::Args;
use serde_json::{Value, json};

const NAME: &str = "mini";

#[derive(Args)]
pub struct Settings {
    /// The node's image: a file, or a URL that ends in #sha256=HEX [default: Ubuntu 24.04 LTS]
    #[arg(long)]
    image: Option<String>,
    /// The node's processors [default: 2]
    #[arg(long, value_name = "COUNT")]
    vcpus: Option<u32>,
    /// The node's memory [default: 3072]
    #[arg(long, value_name = "MIB")]
    memory: Option<u32>,
    /// The size to which the node's disk may grow [default: 30]
    #[arg(long, value_name = "GIB")]
    disk_size: Option<u32>,
    /// The release of Kubernetes [default: as in `cctl config generate`]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    /// libvirt's URI [default: qemu:///system]
    #[arg(long)]
    uri: Option<String>,
    /// Run without KVM, many times slower
    #[arg(long)]
    emulation: bool,
    /// A file, folder or URL with the manifests of a pod network, in place of Flannel
    #[arg(long, value_name = "MANIFESTS")]
    pod_network: Option<String>,
    /// A file with more keys for kubeadm's ClusterConfiguration
    #[arg(long, value_name = "FILE")]
    kubeadm_config: Option<PathBuf>,
    /// A file with more user-data, which starts with #cloud-config or #!
    #[arg(long, value_name = "FILE")]
    cloud_init: Option<PathBuf>,
}

pub fn defaults() -> Config {
    let mut config = starter(None);
    config.node_groups.retain(|_, group| group.role == Role::ControlPlane);
    config.node_groups.values_mut().for_each(|group| group.memory = Some(3072));
    config
}

fn starter(image: Option<&str>) -> Config {
    let target = cctl_cloud::target("qemu").expect("it is a target");
    let place = Place { region: target.profile.region.example.to_owned(), scope: None };
    target.config.starter(NAME, &place, image)
}

pub fn is_emulated(config: &Config) -> bool {
    matches!(&config.provider, Provider::Qemu(qemu) if qemu.accelerator == Accelerator::Emulation)
}

impl Settings {
    /// Changes what a flag was given for, and nothing else.
    pub fn lay_over(&self, mut config: Config) -> Result<Config> {
        let kubernetes = config.kubernetes.get_or_insert_with(Kubernetes::newest);
        if let (Provider::Qemu(qemu), Provider::Qemu(given)) =
            (&mut config.provider, starter(self.image.as_deref()).provider)
        {
            qemu.image = given.image.or(qemu.image.take());
            self.uri.iter().for_each(|uri| qemu.uri.clone_from(uri));
            if self.emulation && qemu.accelerator != Accelerator::Emulation {
                qemu.accelerator = Accelerator::Emulation;
                kubernetes.kubeadm.patches.extend(patience());
            }
        }
        if let Some(version) = &self.kubernetes_version {
            kubernetes.version = version.trim_start_matches('v').to_owned();
        }
        if let Some(source) = &self.pod_network {
            // A relative path would be taken from the workspace.
            let source = match source.contains("://") {
                true => source.clone(),
                false => readable(source.as_ref(), "pod-network", Path::canonicalize)?.display().to_string(),
            };
            (kubernetes.addons.pod_network, kubernetes.addons.manifests) = (PodNetwork::Custom, vec![source]);
        }
        if let Some(file) = &self.kubeadm_config {
            kubernetes.kubeadm.cluster_configuration = Some(text(file, "kubeadm-config")?);
        }
        if let Some(file) = &self.cloud_init {
            kubernetes.cloud_init = vec![text(file, "cloud-init")?];
        }
        for group in config.node_groups.values_mut().filter(|group| group.role == Role::ControlPlane) {
            (group.vcpus, group.memory) = (self.vcpus.or(group.vcpus), self.memory.or(group.memory));
            group.disk_size = self.disk_size.unwrap_or(group.disk_size);
        }
        cctl_config::parse(config.to_yaml().as_bytes(), &cctl_cloud::check).map_err(|problems| {
            Error::new(
                Code::InvalidArguments,
                format!("a flag's value is not valid: {}", problems[0].message),
                &problems[0].hint,
            )
        })
    }
}

/// No more is read than makes the config too large. A script with CRLF would not start.
fn text(file: &Path, flag: &str) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), cctl_config::MAX_BYTES as u64 * 2);
    readable(file, flag, |file| std::fs::File::open(file)?.take(most).read_to_end(&mut bytes))?;
    Ok(cctl_host::text(&bytes).replace("\r\n", "\n"))
}

fn readable<T>(path: &Path, flag: &str, read: impl FnOnce(&Path) -> std::io::Result<T>) -> Result<T> {
    read(path).map_err(|error| {
        Error::new(
            Code::InvalidArguments,
            format!("cannot read {}: {error}", path.display()),
            format!("correct --{flag}"),
        )
    })
}

/// Emulated programs miss their probes and leases. Each is then started again, which slows the others more.
fn patience() -> Vec<Patch> {
    let patch = |target, r#type, patch: Value| Patch { target, r#type, patch: patch.to_string() };
    let probe = json!({ "timeoutSeconds": 60, "periodSeconds": 30, "failureThreshold": 20 });
    let pod = |name: &str, probes: &[&str]| {
        let mut container = json!({ "name": name, "livenessProbe": probe });
        for kind in probes {
            container[kind] = json!({ "timeoutSeconds": 60, "periodSeconds": 10, "failureThreshold": 90 });
        }
        json!({ "spec": { "containers": [container] } })
    };
    let lease = ["lease-duration=60s", "renew-deadline=55s", "retry-period=10s"].map(|flag| {
        json!({ "op": "add", "path": "/spec/containers/0/command/-", "value": format!("--leader-elect-{flag}") })
    });
    let (both, strategic) = (["startupProbe", "readinessProbe"], PatchType::Strategic);
    vec![
        patch(PatchTarget::Etcd, strategic, pod("etcd", &both)),
        patch(PatchTarget::KubeApiserver, strategic, pod("kube-apiserver", &both)),
        patch(PatchTarget::KubeScheduler, strategic, pod("kube-scheduler", &both)),
        patch(PatchTarget::KubeScheduler, PatchType::Json, json!(lease)),
        patch(PatchTarget::KubeControllerManager, strategic, pod("kube-controller-manager", &both[..1])),
        patch(PatchTarget::KubeControllerManager, PatchType::Json, json!(lease)),
        patch(
            PatchTarget::Corednsdeployment,
            strategic,
            json!({ "spec": { "template": pod("coredns", &both[1..]) } }),
        ),
        patch(PatchTarget::Kubeletconfiguration, strategic, json!({ "runtimeRequestTimeout": "10m" })),
    ]
}
