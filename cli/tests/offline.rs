//! The commands that need neither an engine nor a cloud. They run with an empty environment.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

fn cctl(folder: &Path, arguments: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cctl"));
    let output = command
        .args(arguments.split_whitespace())
        .env_clear()
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

fn transcript(folder: &Path, commands: &[&str]) -> String {
    let entry = |arguments: &&str| {
        let Outcome { code, stdout, stderr } = cctl(folder, arguments);
        // These lines come and go with the date.
        let stdout = Regex::new("warning: .* its end of life .*\nnext: .*\n").unwrap().replace(&stdout, "");
        let stderr: String =
            stderr.lines().map(|line| format!("2> {line}").trim_end().to_owned() + "\n").collect();
        format!("$ cctl {arguments}\n{stdout}{stderr}exit {code}\n\n")
    };
    commands.iter().map(entry).collect()
}

#[test]
fn first_steps() {
    let folder = tempfile::tempdir().unwrap();
    insta::assert_snapshot!(transcript(
        folder.path(),
        &[
            "create",
            "status",
            "iam create aws",
            "iam destroy",
            "iam create aws --region eu-west-1 --prefix a/b",
            "config generate aws --name Prod",
            "config generate aws --image ubuntu",
            "config generate aws --name prod --region eu-west-1 --image ami-785db401",
            "config generate aws",
            "config validate",
            "output",
            "ssh node",
            "kubeconfig",
            "state backups",
            "create",
        ]
    ));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "only cctl.yaml and its schema were written");
}

#[test]
fn a_generated_file_says_who_may_reach_the_cluster() {
    let generate = |arguments: &str| {
        let folder = tempfile::tempdir().unwrap();
        let variables = r#"name = "old"
region = "eu-west-1"
ssh_source_ranges = ["192.0.2.0/24"]
node_groups = { main = { role = "control-plane", initial_count = 1, instance_type = "m6i.large", disk_size = 30 } }
"#;
        fs::write(folder.path().join("old.tfvars"), variables).unwrap();
        let outcome = cctl(folder.path(), &format!("config generate {arguments}"));
        (outcome, fs::read_to_string(folder.path().join("cctl.yaml")).unwrap_or_default())
    };
    let (anywhere, office) = (r#""0.0.0.0/0""#, r#""192.0.2.0/24""#);
    let both = r#""192.0.2.0/24", "198.51.100.7/32""#;
    for (arguments, api, ssh, open) in [
        ("aws", anywhere, anywhere, Some("the API and SSH")),
        ("aws --allowed-sources 198.51.100.7,192.0.2.0/24,198.51.100.7/32", both, both, None),
        ("aws --from-tfvars old.tfvars", anywhere, office, Some("the API")),
        ("aws --from-tfvars old.tfvars --allowed-sources 192.0.2.0/24", office, office, None),
        ("qemu", anywhere, anywhere, None),
    ] {
        let (Outcome { code, stderr, .. }, written) = generate(arguments);
        let block = format!("\nnetwork:\n  allowedSources:\n    api: [{api}]\n    ssh: [{ssh}]\n");
        assert!(code == 0 && written.contains(&block), "{arguments}: {stderr}{written}");
        let noted = stderr.strip_prefix("note: ").and_then(|note| note.split_once(" will be open"));
        assert_eq!(noted.map(|(ports, _)| ports), open, "{arguments}: {stderr}");
    }

    let too_many = Vec::from_iter((0..27).map(|host| format!("192.0.2.{host}"))).join(",");
    for (list, hint) in [
        ("office", "list IPv4 ranges"),
        ("2001:db8::/32", "list IPv4 ranges"),
        (",", "list IPv4 ranges"),
        ("192.0.2.7/24", "write 192.0.2.0/24 for the range"),
        (too_many.as_str(), "list at most 52"),
    ] {
        let (Outcome { code, stderr, .. }, written) = generate(&format!("aws --allowed-sources {list}"));
        assert!(stderr.contains("--allowed-sources") && stderr.contains(hint), "{list}: {stderr}");
        assert_eq!((code, written.as_str()), (2, ""), "{list}");
    }
}

#[test]
fn plans_and_addresses_that_cannot_be_used() {
    let folder = tempfile::tempdir().unwrap();
    cctl(folder.path(), "config generate aws");
    let path = |name| folder.path().join(name);
    for (name, content) in [
        ("cut", r#"{"kind": "cctl-plan", "ver"#),
        ("other", r#"{"version": 4}"#),
        ("damaged", r#"{"kind": "cctl-plan", "version": 1}"#),
        ("newer", r#"{"kind": "cctl-plan", "version": 2}"#),
    ] {
        fs::write(path(name), content).unwrap();
    }
    fs::File::create(path("huge")).unwrap().set_len(1 << 36).unwrap();
    let plans = ["missing", "cctl.yaml", "cut", "other", "damaged", "newer", "huge"];
    let plans = plans.map(|name| format!("upgrade apply --plan {name}"));
    let others = [
        "upgrade check --out cctl.yaml",
        "upgrade check --out .",
        "upgrade apply --plan cut -o markdown",
        "status -o markdown",
        "import aws_subnet.private[eu-central-1a] subnet-1",
        "import module.cluster id",
        "state mv aws_vpc aws_vpc.other",
    ];
    let commands: Vec<_> = plans.iter().map(String::as_str).chain(others).collect();
    insta::assert_snapshot!(transcript(folder.path(), &commands));
}

#[test]
fn config_problems() {
    let folder = tempfile::tempdir().unwrap();
    cctl(folder.path(), "config generate aws");
    let path = folder.path().join("cctl.yaml");
    let text =
        fs::read_to_string(&path).unwrap().replace("us-east-1", "us-east").replace("count: 2", "cuont: 2");
    fs::write(path, text + "tags: { größe: a&b }\n").unwrap();
    insta::assert_snapshot!(transcript(folder.path(), &["config validate", "config validate -o json"]));
}

#[test]
fn in_from_variables_and_out_again() {
    let folder = tempfile::tempdir().unwrap();
    let variables = r#"
name   = "old"
region = "eu-west-1"
zone   = "eu-west-1a"
ami    = "ami-0123456789abcdef0"
node_groups = {
  control_plane_default = {
    role = "control-plane", initial_count = 3, zone = "eu-west-1a"
    instance_type = "m6a.xlarge", disk_size = 30, disk_type = "gp3"
  }
  worker_default = {
    role = "worker", initial_count = "1", zone = "eu-west-1b"
    instance_type = "m6a.xlarge", disk_size = 30, disk_type = "gp3", spare = true
  }
}
iam_instance_profile_control_plane = "old_control_plane"
iam_instance_profile_worker_nodes  = "old_workers"
enable_snp      = true
custom_endpoint = ""
telemetry       = false
"#;
    fs::write(folder.path().join("old.tfvars"), variables).unwrap();
    fs::write(folder.path().join("even.tfvars"), variables.replace("= 3,", "= 2,")).unwrap();
    fs::write(folder.path().join("bad.tfvars"), variables.replace("\"worker\"", "\"node\"")).unwrap();
    let commands = [
        "config generate aws --from-tfvars bad.tfvars",
        "-C even config generate aws --infrastructure-only --from-tfvars even.tfvars",
        "config generate aws --infrastructure-only --from-tfvars old.tfvars",
        "export out",
        "-C new config generate aws --infrastructure-only",
        "-C new export new/out",
    ];
    let transcript = transcript(folder.path(), &commands);
    let files = ["cctl.yaml", "out/terraform.tfvars"]
        .map(|path| fs::read_to_string(folder.path().join(path)).unwrap());
    insta::assert_snapshot!(transcript + &files.join("\n"));
}

#[test]
fn each_target_takes_its_own_flags_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let targets = ["azure --region westeurope", "gcp --project my-project", "openstack --cloud mine", "qemu"];
    let mut commands = [
        "config generate gcp",
        "config generate gcp --project My_Project",
        "config generate aws --project my-project",
        "config generate qemu --region here",
        "config generate qemu --instance-type large",
        "config generate azure --instance-type m6a.large",
        "iam create qemu",
        "iam create aws --region eu-west-1 --prefix a --key-file key.json",
        "iam create gcp --region europe-west1 --prefix a",
    ]
    .map(String::from)
    .to_vec();
    for arguments in targets {
        let name = arguments.split(' ').next().unwrap();
        commands.push(format!("-C {name} config generate --infrastructure-only {arguments}"));
        commands.push(format!("-C {name} export {name}/out"));
    }
    insta::assert_snapshot!(transcript(folder.path(), &Vec::from_iter(commands.iter().map(String::as_str))));
}

#[test]
fn an_export_with_kubernetes_names_the_credentials_and_comes_back_as_a_config() {
    let folder = tempfile::tempdir().unwrap();
    cctl(folder.path(), "config generate aws");
    let path = folder.path().join("cctl.yaml");
    let own = "count: 2\n    labels: { a: b }\n    taints: ['c=d:NoExecute']\n    cloudInit: [\"#!/bin/sh\\necho ${x} é\"]";
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("count: 2", own)).unwrap();

    let exported = cctl(folder.path(), "export out");
    let imported = cctl(folder.path(), "-C again config generate aws --from-tfvars out/terraform.tfvars");
    cctl(folder.path(), "-C again export again/out");

    assert!(exported.stdout.contains("node_credentials"), "{}", exported.stdout);
    assert!(!imported.stdout.contains("Not carried over") && imported.code == 0, "{}", imported.stderr);
    let [first, second] = ["out", "again/out"]
        .map(|out| fs::read_to_string(folder.path().join(out).join("terraform.tfvars")).unwrap());
    assert!(
        first.contains("NoExecute") && first.contains(&cctl_config::Kubernetes::newest().version),
        "{first}"
    );
    assert_eq!(first, second);
}

#[test]
fn json_is_one_document_whatever_goes_wrong() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, code) in [
        ("-o json config schema", 0),
        ("status --output=json", 0),
        ("--nonsense -o json", 2),
        ("-ojson upgrade", 2),
        ("create -o json --lock-timeout soon", 2),
        ("create -o json", 2),
        ("iam show -o json", 1),
    ] {
        let outcome = cctl(folder.path(), arguments);
        let document: Value =
            serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{arguments}: {error}"));
        assert_eq!(
            (outcome.code, &document["exitCode"], &document["version"]),
            (code, &code.into(), &1.into()),
            "{arguments}"
        );
        assert_eq!(
            (document["ok"] == true, document["error"]["message"].is_string()),
            (code == 0, code != 0),
            "{arguments}"
        );
    }
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_cctl")).args(["config", "schema"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn access_and_mini_refuse_bad_input_and_other_workspaces() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("local")).unwrap();
    fs::write(folder.path().join("local/notes"), "mine").unwrap();
    cctl(folder.path(), "config generate qemu");
    let commands = [
        "kubeconfig --group system:masters",
        "kubeconfig --user system:node:a",
        "kubeconfig --ttl 9m",
        "kubeconfig --ttl 721h",
        "kubeconfig --use",
        "kubeconfig --merge --out file",
        "kubeconfig",
        "-C . mini up",
        "-C . mini down --yes",
        "-C local mini up --vcpus 1",
        "-C local mini up --kubernetes-version 1.2.3",
        "-C local mini up --pod-network missing.yaml",
        "-C local mini up --uri qemu:///session",
        "-C local mini down",
        "-C local mini up --emulation",
        "-C local config validate",
        "-C local mini down",
        "-C local mini down --yes",
    ];
    let here = folder.path().canonicalize().unwrap().display().to_string();
    insta::assert_snapshot!(transcript(folder.path(), &commands).replace(&here, "HERE"));
    assert_eq!(fs::read_dir(folder.path().join("local")).unwrap().count(), 1, "only the notes are left");
}

#[test]
fn other_tools_habits_lead_to_cctls_own_names() {
    let folder = tempfile::tempdir().unwrap();
    let config = "version: v1\nname: demo\nprovider: { aws: { region: eu-west-1 } }\nnodeGroups:\n  main:\n    \
        role: control-plane\n    desiredCapacity: 1\n    minSize: 1\n    machineType: m6a.large\n";
    fs::write(folder.path().join("cctl.yaml"), config).unwrap();
    let commands = [
        "plan",
        "destroy -o json",
        "config validate",
        "-C cctl.yaml status",
        "-C new config generate",
        "-C new iam create",
    ];
    insta::assert_snapshot!(transcript(folder.path(), &commands));
}

#[test]
fn a_variables_file_is_read_whatever_the_case_of_its_extension() {
    let folder = tempfile::tempdir().unwrap();
    let group = r#"{ "role": "control-plane", "initial_count": "1", "instance_type": "m6a.large", "disk_size": 30, "disk_type": "gp3" }"#;
    let variables = format!(
        r#"{{ "name": "demo", "region": "eu-west-1", "ami": "ami-785db401", "node_groups": {{ "main": {group} }} }}"#
    );
    fs::write(folder.path().join("VARS.JSON"), variables).unwrap();
    let outcome = cctl(folder.path(), "config generate aws --from-tfvars VARS.JSON");
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    assert!(fs::read_to_string(folder.path().join("cctl.yaml")).unwrap().contains("count: 1"));
}
