//! Every target's add-ons, from stand-ins on a mirror into a real API server.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_catalog::catalog;
use cctl_cloud::{ClusterInputs, Decided, Identity, Place, TARGETS, Target};
use cctl_config::{Addon, Autoscaling, Config, DefaultAddon, Kubernetes, PodNetwork};
use cctl_engine::{Secrets, State};
use cctl_kubernetes::Helm;
use cctl_kubernetes::addons::{self, Installed, Rendered, Request};
use serde_json::{Value, json};

use crate::testbed::{ApiServer, NoCloud, stand_ins, tool, wait_until};

fn config(target: &Target, minor: u32) -> Config {
    let profile = target.profile;
    let scope = profile.scope.as_ref().map(|scope| scope.example.to_owned());
    let mut config =
        target.config.starter("demo", &Place { region: profile.region.example.to_owned(), scope }, None);
    config.kubernetes = Some(Kubernetes::new(&format!("1.{minor}.0")));
    config.network.pod_cidr = "172.20.0.0/16".parse().unwrap();
    config
}

/// Has a config call for one of the add-ons that not every cluster has.
fn call_for(config: &mut Config, key: &str) {
    let (addons, workers) =
        (&mut config.kubernetes.as_mut().unwrap().addons, config.node_groups.get_mut("workers").unwrap());
    match key {
        "cilium" => addons.pod_network = PodNetwork::Cilium,
        "snapshotController" => addons.snapshot_controller = Some(Addon::Default),
        "autoscaler" => workers.autoscaling = Some(Autoscaling { min: 0, max: 7 }),
        "gpuPlugin" => workers.gpu = Some(true),
        _ => {}
    }
}

/// Whether the config's rules let this target have it.
fn is_offered(target: &Target, key: &str) -> bool {
    match key {
        "autoscaler" => target.profile.has_scaling_groups(),
        "snapshotController" | "gpuPlugin" => target.name() != "qemu",
        _ => true,
    }
}

/// What the add-ons read from the state of any target's cluster.
fn state(target: &str) -> State {
    let subnet = match target {
        "azure" => {
            "/subscriptions/sub/resourceGroups/nets/providers/Microsoft.Network/virtualNetworks/hub/subnets/nodes"
        }
        _ => "nodes",
    };
    let outputs = [
        ("subnet_id", subnet),
        ("resource_group", "home"),
        ("security_group_name", "workers"),
        ("project", "mine"),
        ("network", "projects/host/global/networks/hub"),
        ("subnetwork", "projects/host/regions/r/subnetworks/nodes"),
        ("floating_ip_pool_id", "public"),
    ];
    let resources = [
        (
            "azurerm_linux_virtual_machine",
            "control_plane",
            json!({ "identity": [{ "identity_ids": ["/the/identity"] }] }),
        ),
        (
            "google_compute_instance",
            "control_plane",
            json!({
                "boot_disk": [{ "initialize_params": [{ "type": "pd-ssd" }] }],
                "service_account": [{ "email": "a@mine.iam.gserviceaccount.com" }],
            }),
        ),
        (
            "google_compute_instance_template",
            "workers",
            json!({ "disk": [{ "disk_type": "hyperdisk-balanced" }] }),
        ),
        ("google_compute_instance_group_manager", "workers", json!({ "name": "pool", "zone": "r-a" })),
        ("openstack_compute_instance_v2", "control_plane", json!({ "availability_zone": "rack-1" })),
        ("openstack_blockstorage_volume_v3", "control_plane", json!({ "availability_zone": "storage" })),
    ];
    let resources = resources.map(|(kind, name, attributes)| {
        json!({ "mode": "managed", "type": kind, "name": name, "instances": [{ "index_key": name, "attributes": attributes }] })
    });
    let outputs: Value = outputs.into_iter().map(|(name, value)| (name, json!({ "value": value }))).collect();
    let file =
        json!({ "version": 4, "lineage": "a", "serial": 1, "outputs": outputs, "resources": resources });
    State::parse(file.to_string().into_bytes(), "the state").unwrap()
}

fn minors() -> impl Iterator<Item = u32> {
    catalog().kubernetes.iter().rev().map(|known| known.minor)
}

fn with_stand_ins(mut config: Config, files: &[stand_ins::File]) -> Config {
    let kubernetes = config.kubernetes.as_mut().unwrap();
    kubernetes.mirrors.addons.insert("https://".into(), stand_ins::serve(files));
    kubernetes.addons.sources = stand_ins::sources(files);
    config
}

async fn render(target: &Target, config: Config, root: &Path, secrets: &Secrets) -> Vec<Rendered> {
    let files = stand_ins::files(&config);
    render_as_configured(target, with_stand_ins(config, &files), root, secrets).await
}

async fn render_as_configured(
    target: &Target,
    config: Config,
    root: &Path,
    secrets: &Secrets,
) -> Vec<Rendered> {
    let request = Request { target, config: &config, installed: &Installed::new(), root };
    let read = addons::AddonSet::read(request).unwrap();
    let revisions = read.revisions();
    let names: Vec<_> = revisions.iter().map(|(name, _)| name.clone()).collect();
    let helm = if read.charts().is_empty() { None } else { Some(Helm::find(secrets).await.unwrap()) };
    let mut fetched = read.fetch_with(&names, helm.as_ref()).await;
    fetched.require(&names).unwrap();
    assert_eq!(Vec::from_iter(fetched.left_out.iter().map(|(_, error)| error.to_string())), [""; 0]);

    let [uid, name, account, region] = ["0a1b2c3d", "demo", "", ""].map(String::from);
    let identity = Identity { uid, name, target: target.name().into(), account, region };
    let pins = json!({ "images": {}, "cidr": "10.0.0.0/16", "defaultZones": [], "networkZones": [], "groupIds": {}, "nodes": {}, "facts": {} });
    let (pins, started_groups) = (&serde_json::from_value(pins).unwrap(), &BTreeSet::new());
    let decided = Decided {
        has_node_settings: false,
        has_issuer: false,
        worker_version: None,
        identity: &identity,
        scope: None,
        pins,
        started_groups,
        made_key: None,
        node_credentials: None,
    };
    let inputs = ClusterInputs { config: &config, node_identities: None, decided: Some(decided) };
    let rendered = fetched.render(&NoCloud, &inputs, &state(target.name()), secrets).await.unwrap();
    assert_eq!(
        Vec::from_iter(rendered.iter().map(|addon| (addon.name.clone(), addon.revision.clone()))),
        revisions
    );
    rendered
}

/// The objects as the server then holds them, or its complaint.
fn kubectl(server: &ApiServer, arguments: &str, objects: &[Value]) -> Result<Vec<Value>, String> {
    let mut command = Command::new(tool("kubectl/bin/kubectl"));
    command.args([
        "--kubeconfig",
        &server.kubeconfig(),
        "--cache-dir",
        &format!("{}.cache", server.kubeconfig()),
    ]);
    command.args(arguments.split(' ')).args(["--filename", "-"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
    child.stdin.take().unwrap().write_all(list.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let held = answer["items"].as_array().cloned().unwrap_or(vec![answer]);
    output.status.success().then_some(held).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

const APPLY: &str = "apply --server-side --force-conflicts --validate=strict --output json";

/// Applies them as a run does, which tries again until a new CRD is served.
fn apply_all(server: &ApiServer, addons: &[Rendered]) -> Result<Vec<Value>, String> {
    let objects: Vec<_> = addons.iter().flat_map(|addon| addon.objects.clone()).collect();
    let mut outcome = Ok(Vec::new());
    wait_until("the CRDs are served", || {
        outcome = kubectl(server, APPLY, &objects);
        !outcome.as_ref().is_err_and(|error| error.contains("no matches for kind"))
    });
    outcome
}

/// The next target may use the same names. No controller is there to end a namespace, and a CRD would linger.
fn delete_all(server: &ApiServer, mut held: Vec<Value>) {
    held.retain(|object| object["kind"] != "Namespace" && object["kind"] != "CustomResourceDefinition");
    kubectl(server, "delete --wait=false --ignore-not-found", &held).unwrap();
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// What a target's objects must say, for `terminate` to find what they make and for them to find the cluster.
fn expected(target: &str) -> &'static [&'static str] {
    match target {
        "aws" => &["--k8s-tag-cluster-id=demo-0a1b2c3d", r#""encrypted":"true""#],
        "azure" => &[
            r#""tags":"cctl:uid=0a1b2c3d""#,
            r#""subscriptionId": "sub""#,
            r#""vnetResourceGroup": "nets""#,
            r#""vnetName": "hub""#,
            r#""userAssignedIdentityID": "/the/identity""#,
            "--wait-routes=false",
        ],
        "gcp" => &[
            "--extra-labels=cctl-uid=0a1b2c3d",
            "--volume-name-prefix=cctl-csi-719700d5",
            "--snapshot-name-prefix=cctl-csi-719700d5",
            "node-tags = demo-0a1b2c3d\n",
            "project-id = mine\nnetwork-project-id = host\nnetwork-name = hub\n",
            r#""type":"hyperdisk-balanced""#,
        ],
        "openstack" => &[
            "--cluster=demo-0a1b2c3d",
            r#""availability":"storage""#,
            "ignore-volume-az = true",
            "sig-storage/csi-resizer:v2.",
        ],
        _ => &[],
    }
}

/// What the scheduler and the kubelet would need, and the API server does not check.
fn assert_can_start(held: &[Value]) -> usize {
    let (mut ports, mut controllers) = (BTreeSet::new(), 0);
    for pod in held.iter().filter_map(|object| object.pointer("/spec/template/spec")) {
        let is_controller = pod["nodeSelector"] == json!({ "node-role.kubernetes.io/control-plane": "" });
        controllers += usize::from(is_controller);
        if is_controller {
            let placed = (&pod["hostNetwork"], &pod["dnsPolicy"], &pod["tolerations"]);
            let name = pod["containers"][0]["name"].as_str().unwrap();
            let calls_cloud = !["metrics-server", "snapshot-controller"].contains(&name);
            assert_eq!(
                placed,
                (&json!(calls_cloud.then_some(true)), &json!("Default"), &json!([{ "operator": "Exists" }]))
            );
        }
        for path in items(&pod["volumes"]).filter_map(|volume| volume["hostPath"]["path"].as_str()) {
            assert!(!Path::new("/etc/kubernetes/pki/ca.key").starts_with(path), "{pod}");
            let harmless = ["/etc/ssl", "/etc/ssl/certs", "/var/lib/waagent/ManagedIdentity-Settings"];
            assert!(!is_controller || harmless.contains(&path), "{path} in {pod}");
        }
        for secret in items(&pod["volumes"]).filter_map(|volume| volume.pointer("/secret/secretName")) {
            let is_there =
                held.iter().any(|object| object["kind"] == "Secret" && object["metadata"]["name"] == *secret);
            assert!(is_controller && is_there, "{pod}");
        }
        for port in items(&pod["containers"]).flat_map(|container| items(&container["ports"])) {
            assert!(pod["hostNetwork"] != true || ports.insert(port["containerPort"].to_string()), "{pod}");
        }
    }
    controllers
}

#[tokio::test]
async fn the_default_addons_of_every_target_are_accepted_and_name_the_cluster() {
    let server = ApiServer::start();
    for target in TARGETS {
        let (is_cloud, mut held) = (target.name() != "qemu", Vec::new());
        // Each version is applied over the one before, as an upgrade would.
        for minor in minors() {
            let rendered = render(target, config(target, minor), Path::new(""), &Secrets::default()).await;
            held = apply_all(&server, &rendered).unwrap();
            for awaited in rendered.iter().flat_map(|addon| &addon.awaited) {
                let path = format!(
                    "/apis/apps/v1/namespaces/{}/{}s/{}",
                    awaited.namespace, awaited.kind, awaited.name
                );
                assert!(
                    server
                        .kubectl()
                        .ok(&format!("get --raw {}", path.to_lowercase()))
                        .contains("\"template\""),
                    "{awaited:?}"
                );
            }
            assert!(
                rendered.iter().all(|addon| addon.awaited.is_empty() == (addon.name == "metrics server"))
            );
        }

        assert_eq!(assert_can_start(&held), if is_cloud { 3 } else { 1 });
        assert_metrics_are_verified(&held);
        let secrets = held.iter().filter(|object| object["kind"] == "Secret");
        let files = secrets.flat_map(|secret| secret["data"].as_object().unwrap().values());
        let files = files
            .map(|data| String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap());
        let text: String = held.iter().map(Value::to_string).chain(files).collect();
        let of_clouds = [
            "--cluster-name=demo-0a1b2c3d",
            "--allocate-node-cidrs=false",
            "WaitForFirstConsumer",
            "is-default-class",
        ];
        for part in expected(target.name()).iter().chain(of_clouds.iter().filter(|_| is_cloud)).chain(&[
            "172.20.0.0/16",
            "networking/kube-network-policies:v",
            r#""preemptionPolicy":"Never""#,
        ]) {
            assert!(text.contains(part), "{}: {part}", target.name());
        }
        for part in
            ["@cctl-", "cidrs=true", "routes=true", "name=other", "GOOGLE_APPLICATION", r#"["secrets"]"#]
        {
            assert!(!text.contains(part), "{}: {part}", target.name());
        }
        delete_all(&server, held);
    }
}

fn assert_metrics_are_verified(held: &[Value]) {
    let named = |name: &str| held.iter().find(|object| object["metadata"]["name"] == name).unwrap();
    let certificate = named("cctl-metrics-server")["data"]["tls.crt"].as_str().unwrap();
    assert!(BASE64_STANDARD.decode(certificate).unwrap().starts_with(b"-----BEGIN CERTIFICATE"));
    assert_eq!(named("v1beta1.metrics.k8s.io")["spec"]["caBundle"], certificate);
    let text = json!(held).to_string();
    assert!(!text.contains("insecureSkipTLSVerify") && !text.contains("insecure-tls"));
}

#[tokio::test]
#[ignore = "slow: tests/run.sh --slow"]
async fn the_autoscaler_snapshots_and_gpus_are_fitted_to_each_cloud() {
    let server = ApiServer::start();
    for (name, parts) in [
        (
            "aws",
            &[
                "asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/demo-0a1b2c3d",
                "AWS_REGION",
                r#""driver":"ebs.csi.aws.com""#,
            ][..],
        ),
        (
            "azure",
            &[
                "label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=demo-0a1b2c3d",
                r#""secretName":"cctl-autoscaler""#,
                r#""parameters":{"tags":"cctl:uid=0a1b2c3d"}"#,
            ],
        ),
        (
            "gcp",
            &[
                "--nodes=0:7:https://www.googleapis.com/compute/v1/projects/mine/zones/r-a/instanceGroups/pool",
            ],
        ),
        ("openstack", &[r#""force-create":"true""#]),
    ] {
        let target = cctl_cloud::target(name).unwrap();
        let mut config = config(target, 34);
        for key in ["snapshotController", "autoscaler", "gpuPlugin"]
            .into_iter()
            .filter(|key| is_offered(target, key))
        {
            call_for(&mut config, key);
        }

        let held =
            apply_all(&server, &render(target, config, Path::new(""), &Secrets::default()).await).unwrap();

        assert_eq!(assert_can_start(&held), if name == "openstack" { 4 } else { 5 });
        let text = json!(held).to_string();
        let shared =
            ["snapshot.storage.kubernetes.io/is-default-class", r#""nvidia.com/gpu.present":"true""#];
        for part in parts.iter().chain(&shared) {
            assert!(text.contains(part), "{name}: {part}");
        }
        assert!(!text.contains("@cctl-") && !text.contains("provider=other"), "{name}");
        delete_all(&server, held);
    }
}

#[tokio::test]
async fn an_addon_without_a_key_disturbs_no_running_cluster_no_old_mirror_and_no_copy_of_the_users() {
    let (target, root) = (cctl_cloud::target("aws").unwrap(), tempfile::tempdir().unwrap());
    let mut scaled = config(target, 34);
    call_for(&mut scaled, "autoscaler");
    let files = stand_ins::files(&scaled);
    let whole = with_stand_ins(scaled, &files);
    let own = json!({ "containers": [{ "image": "own.test/cluster-autoscaler:1" }, { "image": "metrics-server" }] });
    let own = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "own" }, "spec": { "template": { "spec": own } } });
    std::fs::write(root.path().join("own.json"), own.to_string()).unwrap();
    // Which of the two are fetched. Only a running cluster has `gained`.
    let fetched = async |edit: &dyn Fn(&mut Kubernetes), gained: Option<&[&str]>| {
        let mut config = whole.clone();
        edit(config.kubernetes.as_mut().unwrap());
        let request = Request { target, config: &config, installed: &Installed::new(), root: root.path() };
        let mut read = addons::AddonSet::read(request).unwrap();
        if let Some(gained) = gained {
            read = read.for_running_cluster(request, &gained.iter().map(ToString::to_string).collect());
        }
        let mut names: Vec<_> = read.revisions().into_iter().map(|(name, _)| name).collect();
        names.drain(..4);
        let all = read.fetch(&names).await.map_err(|error| error.to_string())?.preview(target, None);
        Ok::<_, String>(
            ["metrics server", "autoscaler"].map(|name| all.iter().any(|addon| addon.name == name)),
        )
    };
    let ask = |own: &mut Kubernetes| own.addons.metrics_server = Some(Addon::Default);
    let bring = |own: &mut Kubernetes| own.addons.manifests = vec!["own.json".into()];
    let lack = |own: &mut Kubernetes| _ = own.mirrors.addons.insert("https://".into(), "absent".into());

    assert_eq!(fetched(&|_| {}, None).await.unwrap(), [true, true]);
    assert_eq!(fetched(&|_| {}, Some(&[])).await.unwrap(), [false, false]);
    assert_eq!(fetched(&ask, Some(&[])).await.unwrap(), [true, false]);
    assert_eq!(fetched(&|_| {}, Some(&["autoscaler"])).await.unwrap(), [false, true]);
    type Edit<'a> = &'a dyn Fn(&mut Kubernetes);
    let cases: [(Edit, _); 2] = [(&bring, "brings its own metrics server"), (&lack, "absent")];
    for (edit, message) in cases {
        assert_eq!(fetched(edit, None).await.unwrap(), [false, false]);
        let asked = |own: &mut Kubernetes| {
            edit(own);
            ask(own);
        };
        let error = fetched(&asked, None).await.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn what_runs_on_every_node_can_change_only_its_own_and_not_its_role() {
    let (server, target) = (ApiServer::start(), cctl_cloud::target("qemu").unwrap());
    let rendered = render(target, config(target, 34), Path::new(""), &Secrets::default()).await;
    let node = |name, label: &str| {
        [json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": { label: "" } } })]
    };
    kubectl(
        &server,
        APPLY,
        &[rendered[0].objects.as_slice(), &node("own", "a"), &node("other", "a")].concat(),
    )
    .unwrap();
    // So that only the policy can refuse.
    server
        .kubectl()
        .ok("create clusterrolebinding all --clusterrole cluster-admin --group system:serviceaccounts");
    // kubectl has no flag for what a pod's token says of its node.
    let login = std::fs::read_to_string(server.kubeconfig()).unwrap();
    let change = |account: &str, node: &[Value]| {
        let user = format!(
            r#""as": "system:serviceaccount:kube-flannel:{account}", "as-user-extra": {{ "authentication.kubernetes.io/node-name": ["own"] }}"#
        );
        std::fs::write(
            server.kubeconfig(),
            login.replace(r#""token": "dummy""#, &format!(r#""token": "dummy", {user}"#)),
        )
        .unwrap();
        kubectl(&server, &format!("{APPLY} --dry-run=server --subresource status"), node)
    };

    wait_until("the policy holds", || change("flannel", &node("other", "b")).is_err());

    for refused in [node("other", "b"), node("own", "node-role.kubernetes.io/control-plane")] {
        let error = change("flannel", &refused).unwrap_err();
        assert!(error.contains("may change only its own node"), "{error}");
        change("unrelated", &refused).unwrap();
    }
    change("flannel", &node("own", "b")).unwrap();
}

#[tokio::test]
async fn a_users_manifests_mean_what_they_mean_to_kubectl() {
    const PLAIN: &str = "\
apiVersion: example.test/v1
kind: Thing
metadata: { name: a, namespace: own }
spec: { mode: 0644, hex: 0x1F, flag: yes, quoted: 'no', day: 2024-01-02, half: 0.5, text: 1.2.3, twice: 1, twice: 2, 80: port, empty: ~ }
---
{ apiVersion: v1, kind: Secret, metadata: { name: a, namespace: own }, stringData: { key: planted-secret } }
";
    let schema =
        json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "things.example.test" },
        "spec": {
            "group": "example.test",
            "scope": "Namespaced",
            "names": { "kind": "Thing", "plural": "things" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "own" } });
    let (root, server, secrets) = (tempfile::tempdir().unwrap(), ApiServer::start(), Secrets::default());
    let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    std::fs::create_dir_all(root.path().join("own/later")).unwrap();
    std::fs::write(
        root.path().join("own/a.yaml"),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": [definition, namespace] });
    std::fs::write(root.path().join("own/later/b.json"), format!("{list:#}").replace("  ", "\t")).unwrap();
    let target = cctl_cloud::target("qemu").unwrap();
    let mut config = config(target, 34);
    config.kubernetes.as_mut().unwrap().addons.manifests = vec!["own".into()];

    let own = render(target, config, root.path(), &secrets).await.pop().unwrap();

    let kinds: Vec<_> = own.objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["CustomResourceDefinition", "Namespace", "Thing", "Secret"]);
    assert_eq!((own.awaited.len(), secrets.mask("planted-secret").as_str()), (0, "(sensitive)"));
    kubectl(&server, APPLY, &own.objects[..2]).unwrap();
    wait_until("the definition is served", || {
        server.kubectl().run("get --raw /apis/example.test/v1").stdout.contains("Thing")
    });
    kubectl(&server, APPLY, &own.objects).unwrap();
    let plain = root.path().join("plain.yaml");
    std::fs::write(&plain, PLAIN.split("---").next().unwrap()).unwrap();
    let mut theirs = Command::new(tool("kubectl/bin/kubectl"));
    theirs
        .args([
            "label",
            "--local",
            "a=b",
            "--output=json",
            "--kubeconfig",
            &server.kubeconfig(),
            "--filename",
        ])
        .arg(plain);
    let theirs: Value = serde_json::from_slice(&theirs.output().unwrap().stdout).unwrap();
    assert_eq!(own.objects[2]["spec"], theirs["spec"]);
}

#[tokio::test]
async fn a_release_that_lacks_what_is_edited_or_a_mirror_that_lacks_a_file_is_an_error() {
    let target = cctl_cloud::target("aws").unwrap();
    for (old, new, message) in [
        ("ebs-csi-node", "other", "have no DaemonSet ebs-csi-node"),
        (
            "name: ebs-plugin",
            "name: other",
            "have no container ebs-plugin in the Deployment ebs-csi-controller",
        ),
        ("healthz", "other", "have no port healthz for the container ebs-plugin"),
        (
            "{ apiVersion: v1, kind: ConfigMap, metadata: { name: aws-disk-driver-1 } }",
            "",
            "node.yaml holds no Kubernetes object",
        ),
        ("csidriver.yaml", "other.yaml", "other.yaml: HTTP 404"),
    ] {
        let mut files = stand_ins::files(&config(target, 34));
        files.iter_mut().for_each(|file| file.text = file.text.replace(old, new));
        let mut config = with_stand_ins(config(target, 34), &files);
        let sources = &mut config.kubernetes.as_mut().unwrap().addons.sources.disk_driver;
        sources.iter_mut().for_each(|source| source.url = source.url.replace(old, new));
        let request = Request { target, config: &config, installed: &Installed::new(), root: Path::new("") };
        let fetch = async |name: &str| {
            async { addons::AddonSet::read(request)?.fetch(&[name.to_owned()]).await }.await.err()
        };

        assert!(fetch("cloud controller").await.is_none());
        let error = fetch("disk driver").await.unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_running_cluster_does_not_depend_on_an_enforcer_that_it_never_asked_for() {
    let (target, root) = (cctl_cloud::target("qemu").unwrap(), tempfile::tempdir().unwrap());
    let mut plain = config(target, 34);
    plain.kubernetes.as_mut().unwrap().addons.metrics_server = Some(Addon::None);
    let files = stand_ins::files(&plain);
    let whole = with_stand_ins(plain, &files);
    let edited = |config: &Config, edit: &dyn Fn(&mut Kubernetes)| {
        let mut config = config.clone();
        edit(config.kubernetes.as_mut().unwrap());
        config
    };
    let old_mirror = edited(&whole, &|own| {
        _ = own.mirrors.addons.insert("https://".into(), stand_ins::serve(&files[..1]))
    });
    let ask = |own: &mut Kubernetes| own.addons.network_policy = Some(Addon::Default);
    // For each add-on that is fetched, whether it is awaited.
    let awaited = async |config: &Config, is_running: bool| {
        let request = Request { target, config, installed: &Installed::new(), root: root.path() };
        let read = addons::AddonSet::read(request).unwrap();
        let read = if is_running { read.for_running_cluster(request, &BTreeSet::new()) } else { read };
        let names: Vec<_> = read.revisions().into_iter().map(|(name, _)| name).collect();
        let rendered = read.fetch(&names).await.map_err(|error| error.to_string())?.preview(target, None);
        Ok::<_, String>(Vec::from_iter(rendered.iter().map(|addon| !addon.awaited.is_empty())))
    };

    assert_eq!(awaited(&whole, false).await.unwrap(), [true, true]);
    assert_eq!(awaited(&whole, true).await.unwrap(), [true, false]);
    assert_eq!(awaited(&edited(&whole, &ask), true).await.unwrap(), [true, true]);
    assert_eq!(awaited(&old_mirror, true).await.unwrap(), [true]);
    for (config, is_running) in [(old_mirror.clone(), false), (edited(&old_mirror, &ask), true)] {
        assert!(awaited(&config, is_running).await.unwrap_err().contains("install.yaml: HTTP 404"));
    }

    let own = files[1].text.replace("registry.test/toolbox", "registry.test/kube-router");
    std::fs::write(root.path().join("own.yaml"), own).unwrap();
    let beside = edited(&whole, &|own| own.addons.manifests = vec!["own.yaml".into()]);
    assert!(awaited(&beside, false).await.unwrap_err().contains("beside cctl's enforcer"));
}

/// `tests/upstream.sh` fills the folder, which has each file as `HOST/PATH`.
#[tokio::test]
#[ignore = "needs the makers' files: tests/upstream.sh"]
async fn upstream_files_take_every_edit_and_run_only_the_catalogs_images() {
    let (folder, server) = (std::env::var("CCTL_UPSTREAM").unwrap(), ApiServer::start());
    for target in TARGETS {
        let keys = DefaultAddon::ALL.map(DefaultAddon::key).into_iter().chain(["cilium"]);
        let known =
            keys.filter(|key| is_offered(target, key)).filter_map(|key| catalog().addon(target.name(), key));
        for (key, release) in
            known.flat_map(|known| known.releases.iter().map(|release| (known.key.as_str(), release)))
        {
            // Such a release is only for clusters that have it already, from a mirror.
            if release.known_problem.as_ref().is_some_and(|problem| problem.contains("only from a mirror")) {
                continue;
            }
            let mut config = config(target, release.minors[0]);
            call_for(&mut config, key);
            let key = if key == "cilium" { "podNetwork" } else { key };
            let kubernetes = config.kubernetes.as_mut().unwrap();
            kubernetes.mirrors.addons.insert("https://".into(), folder.clone());
            kubernetes.addons.releases = serde_json::from_value(json!({ key: release.version })).unwrap();
            let rendered = render_as_configured(target, config, Path::new(""), &Secrets::default()).await;

            let held =
                apply_all(&server, &rendered).unwrap_or_else(|error| panic!("{}: {error}", release.title));
            assert_can_start(&held);
            assert_metrics_are_verified(&held);
            if let Some(cilium) = held.iter().find(|object| object["metadata"]["name"] == "cilium-config") {
                let settings = ["enable-host-legacy-routing", "enable-l7-proxy", "ipam", "tunnel-protocol"];
                assert_eq!(
                    settings.map(|key| &cilium["data"][key]),
                    ["true", "false", "kubernetes", "vxlan"]
                );
            }
            let own = rendered.iter().find(|addon| addon.revision.starts_with(&release.title)).unwrap();
            let pods = own.objects.iter().filter_map(|object| object.pointer("/spec/template/spec"));
            let containers =
                pods.flat_map(|pod| items(&pod["containers"]).chain(items(&pod["initContainers"])));
            let images: BTreeSet<_> =
                containers.map(|container| container["image"].as_str().unwrap()).collect();
            assert_eq!(images, release.images().map(|image| image.reference.as_str()).collect());

            delete_all(&server, held);
        }
    }
}
