//! Reading `cctl.yaml` as users type and save it.

use cctl_config::provider::aws::Aws;
use cctl_config::{Config, MAX_BYTES, Problem, Provider, parse};

const CLEAN: &str = "\
version: v1
name: demo
provider:
  aws:
    region: eu-central-1
nodeGroups:
  main: { role: control-plane, count: 3, instanceType: m6a.large }
  workers: { role: worker, count: 2, instanceType: m6a.large }
";

fn read(text: impl AsRef<[u8]>) -> Result<Config, Vec<Problem>> {
    parse(text.as_ref(), &|_| Vec::new())
}

fn problems(text: impl AsRef<[u8]>) -> Vec<String> {
    let problems = read(text).unwrap_err();
    problems.iter().map(|p| format!("{}:{} {} / {}", p.line, p.column, p.message, p.hint)).collect()
}

#[test]
fn saved_and_typed_forms_give_the_same_config() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        format!("\u{feff}{CLEAN}").into_bytes(),
        utf16,
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "  \n\n").into(),
        format!("---\n{CLEAN}...\n").into(),
        format!("{CLEAN}---\n").into(),
        format!("{CLEAN}tags:\nstate:\n  # s3: later\ndebug: No\n").into(),
        CLEAN.replace("count: 2", "count: '2'").into(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
        CLEAN
            .replace("main: {", "main: &main {")
            .replace("2, instanceType: m6a.large", "2, <<: *main")
            .into(),
    ];
    for form in forms {
        assert_eq!(read(&form), read(CLEAN), "{}", String::from_utf8_lossy(&form));
    }
    assert_eq!(read(CLEAN).unwrap().node_groups["workers"].disk_size, 30);
}

#[test]
fn text_that_looks_like_another_type_stays_as_typed() {
    let config = read(format!("{CLEAN}tags: {{ a: 1.10, b: 0123, c: no, d: 2026-01-02, 7: 1e3 }}")).unwrap();
    assert_eq!(config.tags.values().collect::<Vec<_>>(), ["1e3", "1.10", "0123", "no", "2026-01-02"]);
}

#[test]
fn all_problems_come_at_once_each_at_its_place() {
    let text = CLEAN
        .replace("name: demo", "name: Demo")
        .replace("region", "regoin")
        .replace("count: 3", "count: 2")
        .replace(
            "2, instanceType: m6a.large }\n  workers: { role: worker",
            "2, instance_type: m6a.large }\n  workers: { role: workers",
        )
        + "debug: maybe\ndebug: true\n";
    assert_eq!(
        problems(text),
        [
            "2:7 `name` is not valid / use 1 to 32 of a-z, 0-9 and -, start with a letter, and do not end with -",
            "5:5 `provider.aws` has no key `regoin` / did you mean `region`?",
            "7:39 a control plane cannot have 2 nodes / use 1, 3 or 5: etcd needs a majority",
            "7:42 `nodeGroups.main` has no key `instance_type` / did you mean `instanceType`?",
            "8:20 `nodeGroups.workers.role` has an unknown value / did you mean `worker`?",
            "9:8 `debug` is neither true nor false / write `true` or `false`",
            "10:1 `debug` is already set in line 9 / remove one of the two",
        ]
    );
}

#[test]
fn each_fault_is_one_problem_that_names_its_cause() {
    let added = |lines: &str| format!("{CLEAN}{lines}").into_bytes();
    for (text, cause) in [
        (Vec::new(), "the file is empty"),
        (format!("```yaml\n{CLEAN}```\n").into(), "1:1 this is a Markdown code fence"),
        (format!("~~~yaml\n{CLEAN}~~~\n").into(), "1:1 this is a Markdown code fence"),
        (format!("Use this:\n\n```yaml\n{CLEAN}```\n").into(), "3:1 this is a Markdown code fence"),
        (added("```\n"), "9:1 this is a Markdown code fence"),
        (added("description: |\n  ```\n  text\ndebug: @"), "not valid YAML"),
        (CLEAN.replace("name: ", "name:\u{a0}").into(), "no-break space"),
        (CLEAN.replace("    region", "\tregion").into(), "no tabs"),
        (CLEAN.replace("    region", "  \u{a0} region").into(), "no-break space"),
        (CLEAN.replace("count: 2", "count: 2, diskSize: 30GB").into(), "with no unit"),
        (CLEAN.replace("name: demo\n", "").into(), "the file lacks `name`"),
        (added("network: { cidr: 10.96.0.0/16 }"), "overlaps `serviceCidr`, which is 10.96.0.0/12"),
        (added("network: { podCidr: 10.100.0.0/16 }"), "overlaps the Services' range"),
        (added("network: { podCidr: 169.254.0.0/16 }"), "where the metadata service is"),
        (added("network: { podCidr: 10.1.0.0/24 }"), "cannot divide this range"),
        (added("network: { cidr: 10.1.0.0/16, existing: { id: a } }"), "has its range already"),
        (CLEAN.replace("count: 3", "count: 3, spot: true").into(), "cannot run on spot"),
        (CLEAN.replace("v1", "v2").into(), "use one of: v1"),
        ([CLEAN.as_bytes(), b"description: caf\xe9"].concat(), "9:17 this character is not UTF-8"),
        (added("---\nname: other"), "second YAML document"),
        (added("network: { cidr: 10.0.0.1/16 }"), "write 10.0.0.0/16"),
        (added("network:\n  allowedSources:\n    ssh:\n"), "must be a list"),
        (added("ssh: { publicKeys: [id_ed25519.pub] }"), "not an SSH public key"),
        (
            added("state: { gcs: { bucket: b, prefix: p }, kubernetes: { secretSuffix: s } }"),
            "exactly one key",
        ),
        (
            added("state: { http: { address: 'http://h/a', lockAddress: 'http://h/b' } }"),
            "does not start with",
        ),
        (added(&"#".repeat(MAX_BYTES)), "larger than 256 KiB"),
        (added(&format!("tags: {}{}", "[".repeat(40), "]".repeat(40))), "nested more than 32 deep"),
    ] {
        let problems = problems(text);
        assert!(problems.len() == 1 && problems[0].contains(cause), "{cause}: {problems:?}");
    }
}

#[test]
fn each_fault_of_the_kubernetes_keys_is_one_problem() {
    let with = |keys: &str| format!("{CLEAN}kubernetes: {{ version: 1.34.3, {keys} }}");
    let group = |keys: &str| with("").replace("count: 2", &format!("count: 2, {keys}"));
    let cluster = |text: &str| with(&format!("kubeadm: {{ clusterConfiguration: '{text}' }}"));
    let source = |url: &str| {
        with(&format!(
            "addons: {{ sources: {{ podNetwork: [{{ url: '{url}', sha256: {} }}] }} }}",
            "0".repeat(64)
        ))
    };
    for (text, cause) in [
        (with("").replace("1.34.3", "v1.34.3"), "all three numbers and no v"),
        (with("").replace("1.34.3", "1.34"), "all three numbers"),
        (with("").replace("1.34.3", "1.29.0"), "use a release of 1.33 to 1."),
        (format!("{CLEAN}kubernetes: {{}}"), "lacks `version`"),
        (format!("{CLEAN}kubernetes:\n  # version: 1.34.3\n"), "lacks `version`"),
        (with("addons: { podNetwork: custom }"), "no manifest brings"),
        (with("").replace("1.34.3", "1.99.0"), "add `allowUnknownVersion: true`"),
        (
            with("addons: { releases: { podNetwork: 0.28.9 } }"),
            "knows no release `0.28.9` of Flannel / use v0.",
        ),
        (with("addons: { releases: { cloudController: v1.33.4 } }"), "is not for Kubernetes 1.34"),
        (with("addons: { diskDriver: none, releases: { diskDriver: v1.49.0 } }"), "installs no disk driver"),
        (with("addons: { sources: { podNetwork: [{ url: 'https://a/b' }] } }"), "lacks `sha256`"),
        (
            with("addons: { sources: { podNetwork: [{ url: 'https://a/b', sha256: abc }] } }"),
            "64 hexadecimal",
        ),
        (source("../flannel.yaml"), "map the URL to its folder"),
        (source("https://me:pw@a/b"), "has a login"),
        (with("mirrors: { binaries: 'https://me:pw@host' }"), "no login"),
        (with("addons: { manifests: ['https://a/b@1', 'https://t0ken@a/b'] }"), "has a login"),
        (with("mirrors: { addons: { 'https://': 'https://me:p/w@a' } }"), "has a login"),
        (with("mirrors: { images: { 'https://a.io': 'https://b' } }"), "no scheme"),
        (with("mirrors: { images: { a.io: 'b/$(x)' } }"), "http or https"),
        (with("cloudInit: ['packages: [a]']"), "as the first line"),
        (with(r##"cloudInit: ["#cloud-config\na: 1\na: 2"]"##), "in line 3 of this text"),
        (with("kubeadm: { patches: [{ target: etcd, type: json, patch: 'a: b' }] }"), "must be a list"),
        (with("kubeadm: { patches: [{ target: etcd, patch: { a: b } }] }"), "write `|` after the key"),
        (cluster("networking: { podSubnet: x }"), "use `network.podCidr`"),
        (cluster("apiServer: { extraArgs: { a: b } }"), "v1beta4"),
        (format!("{}\nnetwork: {{ allowedSources: {{ ssh: [] }} }}", with("")), "over SSH"),
        (format!("{}\nssh: {{ jumpHost: '-oProxyCommand=x' }}", with("")), "[USER@]HOST[:PORT]"),
        (group("labels: { node-role.kubernetes.io/gpu: '' }"), "no node give itself"),
        (group("labels: { cctl/group: x }"), "cctl sets"),
        (group("labels: { a: 'b,c=d' }"), "not a valid value"),
        (group("labels: { A.b/c: d }"), "no valid prefix"),
        (group("taints: ['a=b']"), "no valid effect"),
        (group("taints: ['a=b:NoExecute', 'a=c:NoExecute']"), "an earlier taint"),
        (CLEAN.replace("count: 2", "count: 2, labels: { a: b }"), "no effect without `kubernetes`"),
    ] {
        let problems = problems(text);
        assert!(problems.len() == 1 && problems[0].contains(cause), "{cause}: {problems:?}");
    }
}

#[test]
fn the_control_plane_runs_ordinary_pods_only_if_no_worker_does() {
    let taints = |own: &str, workers: &str| {
        let text =
            CLEAN.replace("count: 3", own).replace("count: 2", workers) + "kubernetes: { version: 1.34.3 }";
        let config = read(text).unwrap();
        assert_eq!(read(config.to_yaml()).unwrap(), config);
        config.taints(&config.node_groups["main"]).len()
    };
    assert_eq!(taints("count: 3", "count: 2"), 1);
    assert_eq!(taints("count: 3", "count: 2, taints: ['a:PreferNoSchedule']"), 1);
    assert_eq!(taints("count: 3", "count: 2, taints: ['a=b:NoSchedule']"), 0);
    assert_eq!(taints("count: 3", "count: 0"), 0);
    assert_eq!(taints("count: 3, taints: []", "count: 2"), 0);
}

#[test]
fn aliases_cannot_blow_the_file_up() {
    let levels =
        (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9)));
    let text = format!("l0: &l0 x\n{}", levels.collect::<String>());
    assert!(problems(text)[0].contains("more than 20000 values"));
}

#[test]
fn a_misplaced_secret_is_not_repeated() {
    for lines in ["password: hunter22", "state: { http: { address: 'https://me:hunter22@host/a' } }"] {
        let problems = read(format!("{CLEAN}{lines}")).unwrap_err();
        assert!(!format!("{problems:?}").contains("hunter22"), "{problems:?}");
    }
}

#[test]
fn damaged_files_are_refused_with_a_place_or_read_and_never_crash() {
    let mut random = fastrand::Rng::with_seed(1);
    let full = format!(
        "{CLEAN}network: {{ cidr: 10.0.0.0/16 }}\nstate: {{ s3: {{ bucket: b, key: k, region: r }} }}\n"
    );
    for _ in 0..600 {
        let mut text = full.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            let replacement =
                random.choice(["", ":", "[", "}", "\n", "- ", "&a ", "*a", "~", "é", "? "]).unwrap();
            text.splice(at..text.len().min(at + random.usize(..6)), replacement.bytes());
        }
        for problem in read(&text).err().into_iter().flatten() {
            assert!(problem.line >= 1 && !problem.hint.is_empty(), "{problem:?}");
        }
    }
}

#[test]
fn the_starter_file_keeps_text_as_text() {
    let provider = |region: &str| Provider::Aws(Aws { region: region.into(), ..Aws::default() });
    for region in ["eu-central-1", "x\ndebug: true # \"", "null"] {
        let config = read(Config::starter("null", provider(region), "m6a.large").to_yaml()).unwrap();
        assert_eq!((config.name.as_str(), config.provider, config.debug), ("null", provider(region), false));
    }
}
