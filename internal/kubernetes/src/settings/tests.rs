use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::{Config, Proxy};
use serde_json::{Value, json};

use super::bundle::kubelet_patch;
use super::*;
use crate::kubeadm::Kubeadm;

const OIDC: &str = "oidc: { issuerUrl: 'https://id.example.com', clientId: k, groupsClaim: groups }";

fn config(kubernetes: &str, workers: &str) -> Config {
    let text = format!(
        "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3, {kubernetes} }},
           nodeGroups: {{ cp: {{ role: control-plane, count: 3 }}, w: {{ role: worker, count: 1, {workers} }} }} }}"
    );
    cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
}

fn group_ids() -> BTreeMap<String, String> {
    [("cp", "aaaaaa"), ("w", "bbbbbb")].map(|(key, id)| (key.to_owned(), id.to_owned())).into()
}

fn components(kubernetes: &str, workers: &str) -> ComponentSettings {
    let config = config(kubernetes, workers);
    ComponentSettings::new(
        &config,
        config.kubernetes.as_ref().unwrap(),
        &group_ids(),
        GENERATION,
        &Outbound::default(),
    )
}

fn base() -> Kubeadm {
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "clusterName": "a-1",
        "kubernetesVersion": "v1.34.3", "controlPlaneEndpoint": "inner:6443",
        "networking": { "podSubnet": "10.1.0.0/16", "serviceSubnet": "10.2.0.0/16" },
        "apiServer": { "certSANs": ["outer", "inner", "not.accepted.yet"] },
    });
    Kubeadm::new(vec![json!({ "kind": "InitConfiguration" }), cluster])
}

/// Each value that a component gets for a flag.
fn values(settings: &ComponentSettings, component: &str, flag: &str) -> Vec<Value> {
    let cluster = settings.configuration(&base()).cluster();
    let arguments = cluster[component]["extraArgs"].as_array().into_iter().flatten();
    arguments.filter(|argument| argument["name"] == flag).map(|argument| argument["value"].clone()).collect()
}

fn own_flag(component: &str, name: &str) -> String {
    format!(
        "kubeadm: {{ clusterConfiguration: '{component}: {{ extraArgs: [{{ name: {name}, value: own }}] }}' }}"
    )
}

#[test]
fn a_flag_of_the_users_takes_the_place_of_the_default() {
    let own = components(&own_flag("scheduler", "profiling"), "");
    assert_eq!(values(&own, "scheduler", "profiling"), ["own"]);
    assert_eq!(values(&own, "controllerManager", "profiling"), ["false"]);
    assert_eq!(values(&own, "apiServer", "audit-log-maxbackup"), ["10"]);

    let audited = components(&own_flag("apiServer", "audit-policy-file"), "");
    assert!(
        values(&audited, "apiServer", "audit-log-path").is_empty() && audited.api_server_files().is_empty()
    );
}

#[test]
fn without_hardening_the_api_server_is_that_of_the_templates() {
    let cluster = components("hardening: false", "").configuration(&base()).cluster();
    let arguments = json!([
        { "name": "encryption-provider-config", "value": "/etc/kubernetes/pki/encryption.yaml" },
        { "name": "shutdown-delay-duration", "value": "25s" },
    ]);
    assert_eq!(cluster["apiServer"], json!({ "certSANs": ["outer", "inner"], "extraArgs": arguments }));
}

#[test]
fn only_a_new_cluster_shortens_its_pods_tokens() {
    let (new, flag) = (components("", ""), "service-account-extend-token-expiration");
    assert_eq!(values(&new, "apiServer", flag), ["false"]);
    assert!(values(&ComponentSettings { generation: 0, ..new }, "apiServer", flag).is_empty());
}

#[test]
fn an_issuers_names_have_a_prefix_unless_that_is_turned_off() {
    let prefixed = components(OIDC, "");
    for flag in ["oidc-username-prefix", "oidc-groups-prefix"] {
        assert_eq!(values(&prefixed, "apiServer", flag), ["oidc:"]);
    }
    let bare = components(&OIDC.replace("clientId", "usernamePrefix: '', clientId"), "");
    assert_eq!(values(&bare, "apiServer", "oidc-username-prefix"), ["-"]);
}

#[test]
fn earlier_settings_leave_no_trace_in_the_configuration() {
    let earlier = components(&format!("{OIDC}, {}", own_flag("apiServer", "v")), "").configuration(&base());
    let plain = components("", "");
    assert_eq!(plain.configuration(&earlier).text(), plain.configuration(&base()).text());
}

#[test]
fn a_groups_kubelet_keys_go_before_the_clusters() {
    let settings = components(
        "kubelet: { maxPods: 50, kubeReserved: { cpu: 1, memory: 1Gi }, reserveResources: false }",
        "kubelet: { kubeReserved: { memory: 2Gi }, evictionHard: { memory.available: 5% } }",
    );
    let patch =
        |id| serde_json::from_str::<Value>(&kubelet_patch(settings.kubelet_of(Some(id))).unwrap()).unwrap();
    assert_eq!(patch("aaaaaa"), json!({ "maxPods": 50, "kubeReserved": { "cpu": "1", "memory": "1Gi" } }));
    let expected = json!({
        "maxPods": 50, "kubeReserved": { "cpu": "1", "memory": "2Gi" },
        "evictionHard": { "memory.available": "5%" }, "mergeDefaultEvictionSettings": true,
    });
    assert_eq!(patch("bbbbbb"), expected);
    assert_eq!(kubelet_patch(components("kubelet: { reserveResources: true }", "").kubelet), None);
}

#[test]
fn each_key_reaches_only_what_it_concerns() {
    use Scope::*;
    let kubeadm = |keys: &str| components(&format!("kubeadm: {{ {keys} }}"), "");
    for (wanted, scopes, restarts_api_server) in [
        (components(OIDC, ""), vec![ControlPlane], true),
        (components("", "kubelet: { maxPods: 50 }"), vec![ControlPlane, Workers], false),
        (components("cloudRegistry: false", ""), vec![ControlPlane, Workers], false),
        (components(&own_flag("scheduler", "v"), ""), vec![ControlPlane], false),
        (kubeadm("kubeProxyConfiguration: 'mode: nftables'"), vec![KubeProxy], false),
        (kubeadm("skipPhases: [addon/coredns]"), vec![Dns], false),
        (kubeadm("clusterConfiguration: 'proxy: { disabled: true }'"), vec![KubeProxy], false),
        (
            kubeadm("clusterConfiguration: 'imageRepository: a.example'"),
            vec![ControlPlane, Workers, KubeProxy, Dns],
            true,
        ),
        (kubeadm("patches: [{ target: etcd, patch: 'spec: {}' }]"), vec![ControlPlane], true),
        (kubeadm("clusterConfiguration: '{} # a comment'"), vec![], false),
    ] {
        let changes = components("", "").changes_to(&wanted, &group_ids());
        let [Change { key, effect }] = &changes[..] else { panic!("{changes:?}") };
        assert_eq!((effect.scopes, effect.restarts_api_server), (&scopes[..], restarts_api_server), "{key}");
    }
}

#[test]
fn workers_get_no_patch_of_the_control_plane() {
    let patches = "kubeadm: { patches: [{ target: etcd, patch: 'spec: {}' }, { target: kubeletconfiguration, patch: 'maxPods: 20' }] }";
    let config = config(patches, "");
    let host =
        HostSettings::new(config.kubernetes.as_ref().unwrap(), ["a key"].into_iter(), Outbound::default());
    let settings = Settings { host, components: components(patches, "kubelet: { maxPods: 50 }") };
    let bundle = Bundle {
        config: &config,
        base: base(),
        control_plane: Some("aaaaaa"),
        node_range: "10.0.0.0/16",
        mirror_logins: "",
    };
    let scripts = bundle.for_new_workers(&settings);
    assert_eq!(Vec::from_iter(scripts.keys()), ["bbbbbb", "default", "program"]);
    for (script, has_etcd, has_typed_keys) in [
        (&scripts["bbbbbb"], false, true),
        (&scripts["default"], false, false),
        (&bundle.for_new_control_plane(&settings), true, false),
    ] {
        assert!(script.contains("kubeletconfiguration001+strategic.yaml"));
        assert_eq!((script.contains("etcd000+"), script.contains("999+")), (has_etcd, has_typed_keys));
    }
}

#[test]
fn keys_are_added_before_any_is_removed() {
    let kubernetes = cctl_config::Kubernetes::new("1.34.3");
    let host = |keys: &[&str]| HostSettings::new(&kubernetes, keys.iter().copied(), Outbound::default());
    let old = host(&["t A ada", "t B bob"]);
    assert_eq!(old.widened_to(&host(&["t A laptop", "t C"])), host(&["t A laptop", "t B bob", "t C"]));
    let unknown = HostSettings { revokes_other_keys: false, ..old.clone() };
    assert_eq!(unknown.widened_to(&old), unknown);
}

#[test]
fn the_api_server_checks_kubelets_unless_the_user_has_decided_otherwise() {
    let flag = "kubelet-certificate-authority";
    assert_eq!(values(&components("", ""), "apiServer", flag), ["/etc/kubernetes/pki/ca.crt"]);
    let own = components(&own_flag("apiServer", flag), "");
    assert!(!own.verifies_kubelets && values(&own, "apiServer", flag) == ["own"]);
}

#[test]
fn an_older_cluster_logs_in_to_the_registry_only_if_asked() {
    for (keys, expected) in [("", false), ("cloudRegistry: true", true)] {
        let config = config(keys, "");
        let kubernetes = config.kubernetes.as_ref().unwrap();
        let old = ComponentSettings::new(&config, kubernetes, &group_ids(), 0, &Outbound::default());
        assert_eq!(old.uses_cloud_registry, expected);
    }
}

/// The contents of all files that a script writes.
fn written(script: &str) -> String {
    let encoded = script.lines().filter_map(|line| line.strip_prefix("printf %s '")?.split('\'').next());
    encoded.map(|text| String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()).collect()
}

#[test]
fn the_join_token_reads_no_password_and_the_cluster_stays_clear_of_the_proxy() {
    let mut config = config("", "");
    let no_proxy = vec![".own.io".into(), "apt.io".into()];
    config.network.proxy = Some(Proxy { url: "http://me:of-the-proxy@p.io:3128".into(), no_proxy });
    let (kubernetes, outbound) = (config.kubernetes.as_ref().unwrap(), Outbound::new(&config, "key", None));
    let settings = Settings {
        components: ComponentSettings::new(&config, kubernetes, &group_ids(), GENERATION, &outbound),
        host: HostSettings::new(kubernetes, ["a key"].into_iter(), outbound),
    };
    let (node_range, mirror_logins) = ("10.0.0.0/16", "m.io of-the-mirror\n");
    let bundle = Bundle { config: &config, base: base(), control_plane: None, node_range, mirror_logins };

    let passwords = |text: &str| ["of-the-proxy", "of-the-mirror"].map(|password| text.contains(password));
    let for_workers = written(&bundle.for_new_workers(&settings)["default"]);
    assert!(for_workers.contains("OUTBOUND_SECRET='cctl-outbound'"));
    assert_eq!(passwords(&(for_workers + &json!(settings).to_string())), [false; 2]);
    assert_eq!(passwords(&written(&bundle.for_host(&settings.host))), [true; 2]);
    assert!(written(&bundle.for_control_plane(&settings.components)).contains("PROXIES_API_SERVER=''"));

    let files = bundle.outbound_files();
    let direct: Vec<_> = files["NO_PROXY"].split(',').collect();
    for host in [
        "169.254.169.254",
        ".svc",
        ".cluster.local",
        "10.96.0.0/12",
        "10.244.0.0/16",
        node_range,
        "inner",
        "outer",
        ".own.io",
    ] {
        assert!(direct.contains(&host), "{host} is not in {direct:?}");
    }
    assert_eq!(files["apt.conf"].matches("DIRECT").count(), 2);
    assert!(files["apt.conf"].contains("Acquire::https::Proxy::apt.io \"DIRECT\";"));
}

#[test]
fn the_issuer_stands_beside_the_api_servers_other_settings_and_reaches_no_worker() {
    let keys = format!("{OIDC}, serviceAccounts: [{{ namespace: a, name: b }}]");
    let config = config(&keys, "");
    let settings = ComponentSettings {
        workload_identity: WorkloadIdentity::wanted(
            config.kubernetes.as_ref().unwrap(),
            Some("https://a.test"),
            None,
        ),
        outbound: Outbound { proxy: Some("f00d".into()), ..Outbound::default() },
        ..components(&keys, "")
    };
    let bundle = Bundle {
        config: &config,
        base: base(),
        control_plane: None,
        node_range: "10.0.0.0/16",
        mirror_logins: "",
    };

    let (control_plane, worker) =
        (written(&bundle.for_control_plane(&settings)), written(&bundle.for_worker(&settings, None)));

    for setting in
        ["--service-account-issuer=https://a.test", "oidc-issuer-url", "kubelet-certificate-authority"]
    {
        assert!(control_plane.contains(setting) && !worker.contains(setting), "{setting}");
    }
    assert!(control_plane.contains("OUTBOUND='f00d'") && worker.contains("OUTBOUND='f00d'"));
}

#[test]
fn only_in_an_existing_network_on_azure_is_the_cloud_asked() {
    let read = |config: &Config| serde_json::from_str::<Value>(&approver::settings(config, &base())).unwrap();
    let text = "{ version: v1, name: a, provider: { azure: { region: r } }, kubernetes: { version: 1.34.3 },
        network: { existing: { id: n, subnets: [s] } }, nodeGroups: { cp: { role: control-plane, count: 1 } } }";
    let mut config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
    assert_eq!(read(&config)["scaleSets"]["prefix"], "a-1-worker-");
    config.network.existing = None;
    assert_eq!(read(&config), json!({ "reserved": ["10.244.0.0/16", "10.96.0.0/12"] }));
}

#[test]
fn spot_nodes_of_an_older_cluster_drain_themselves_only_if_the_config_asks() {
    for (generation, kubernetes, workers, expected) in [
        (GENERATION, "", "spot: true", true),
        (GENERATION, "", "", false),
        (GENERATION, "drainSpotNodes: false", "spot: true", false),
        (1, "", "spot: true", false),
        (1, "drainSpotNodes: true", "spot: true", true),
        (0, "", "spot: true, instanceTypes: [a, b]", true),
    ] {
        let config = config(kubernetes, workers);
        let host =
            HostSettings::new(config.kubernetes.as_ref().unwrap(), [].into_iter(), Outbound::default())
                .with_spot_nodes_of(&config, generation);
        let bundle = Bundle {
            config: &config,
            base: base(),
            control_plane: None,
            node_range: "10.0.0.0/16",
            mirror_logins: "",
        };
        assert_eq!(
            bundle.for_host(&host).contains("staged/interruption"),
            expected,
            "{generation}: {workers}"
        );
    }
}
