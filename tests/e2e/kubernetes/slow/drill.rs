//! The drill: of a cluster, only its bucket on a real S3 server, its key and its fingerprint are left.

use std::fs;
use std::process::Command;
use std::time::Instant;

use cctl_lifecycle::Code;
use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site, wait_patiently};
use crate::testbed::{Engine, Guest, Server, next_port, tool};

const SECRET: &str = "planted-minio-password";
const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: { name: reader }
spec:
  selector: { matchLabels: { app: reader } }
  template:
    metadata: { labels: { app: reader } }
    spec:
      containers:
        - { name: main, image: 'registry.test/toolbox:1', command: [sleep, inf], envFrom: [{ secretRef: { name: data } }] }
---
apiVersion: v1
kind: Service
metadata: { name: public, finalizers: [service.kubernetes.io/load-balancer-cleanup] }
spec: { type: LoadBalancer, loadBalancerIP: 192.0.2.7, ports: [{ port: 80 }] }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: disk }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  csi: { driver: disks.test, volumeHandle: vol-1 }
";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
#[expect(clippy::print_stderr, reason = "a drill reports how long it took")]
fn a_cluster_comes_back_from_its_bucket_and_its_key() {
    let port = next_port();
    let mut source = site(Engine::Tofu, Guest::WithRelay(port), &[OWN_POD_NETWORK]);
    let (objects, mut minio) = (tempfile::tempdir().unwrap(), source.program(tool("minio/bin/minio")));
    minio.args(["server", "--address", &format!("127.0.0.1:{port}")]).arg(objects.path());
    minio.envs([("MINIO_ROOT_USER", "tester"), ("MINIO_ROOT_PASSWORD", SECRET), ("MINIO_BROWSER", "off")]);
    let _server = Server::start(&mut minio, port);
    s3(port, "PUT", "");
    source.append(&format!(
        "backups: {{ every: 1m, keep: 2, s3: {{ endpoint: 'http://mirror.test:{port}', bucket: backups, region: us-east-1, \
         accessKeyId: tester, secretAccessKeyEnv: BACKUP_SECRET }} }}"
    ));
    source.expect(2, "create --yes").says("BACKUP_SECRET holds no secret access key");
    source.environment.insert("BACKUP_SECRET", SECRET.into());
    let created = source.ok("create --yes");
    let service = write_data_and_await_its_backup(&source);
    let fingerprint = check_status(&source);
    created.says(&fingerprint).says("id_ed25519");

    let copy = source.fresh_runner();
    copy.add_pod_network();
    fs::copy(source.path("cctl-data/secrets/id_ed25519"), copy.path("../key")).unwrap();
    let (authority, endpoint) =
        (source.get("configmap kube-root-ca.crt")["data"].take(), source.ok("output endpoint").stdout);
    // No controller runs here that would take it off.
    source.kubectl(r#"patch service public --type merge --patch {"metadata":{"finalizers":null}}"#);
    source.ok("terminate --yes").says("the backups stay in");
    source.assert_nothing_is_left();
    wait_patiently("the nodes have stopped", || source.cloud.running().is_empty());
    fs::remove_dir_all(source.path("cctl-data")).unwrap();

    let (start, kept) = (Instant::now(), stored_keys(port));
    let snapshot = s3(port, "GET", &format!("/{}", kept.last().unwrap()));
    assert!(snapshot.starts_with(b"age-encryption.org/v1\n"));
    fs::write(copy.path("snapshot"), &snapshot).unwrap();
    fs::write(copy.path("damaged"), &snapshot[..snapshot.len() - 1]).unwrap();
    let create =
        |file: &str, flags: &str| format!("create --yes --from-snapshot {file} --fingerprint {flags}");
    let right = format!("{fingerprint} --backup-key ../key");
    copy.expect(2, &create("snapshot", &fingerprint)).says("none of the keys");
    copy.expect(2, &create("damaged", &right)).says("is damaged");
    copy.expect(4, &create("snapshot", "sha256:00 --backup-key ../key -o json"))
        .has_error(Code::SnapshotUntrusted);
    copy.assert_nothing_is_left();

    copy.ok(&create("snapshot", &right)).says("these volumes do not follow").says("default/public");
    copy.ok("kubeconfig --merge --use");
    let read = || copy.try_kubectl("exec deployment/reader -- env").stdout;
    wait_patiently("the workload reads its Secret", || read().contains("KEY=written-before"));
    eprintln!("The restore took {:.0?}, from the download to the first read.", start.elapsed());

    assert_eq!(copy.get("configmap kube-root-ca.crt")["data"], authority);
    assert_ne!(copy.ok("output endpoint").stdout, endpoint);
    assert_eq!((copy.node_names(), copy.ready_nodes()), (copy.cloud.running(), copy.cloud.running()));
    let (own, volume) = (copy.get("service public"), copy.get("persistentvolume disk")["spec"].take());
    assert_ne!(own["metadata"]["uid"], service["metadata"]["uid"]);
    assert_eq!(
        (&own["spec"]["clusterIP"], &own["spec"]["loadBalancerIP"]),
        (&service["spec"]["clusterIP"], &Value::Null)
    );
    assert_eq!(volume["persistentVolumeReclaimPolicy"], "Retain");
    assert!(volume["nodeAffinity"].to_string().contains("cctl/volumes-of"));
    assert_eq!(check_status(&copy), fingerprint);
    let stored = stored_keys(port);
    assert!(
        stored.len() > kept.len() && kept.iter().all(|key| stored.contains(key)),
        "{kept:?} became {stored:?}"
    );
    copy.ok("upgrade check --exit-code");
}

/// Returns the Service.
fn write_data_and_await_its_backup(site: &Cluster) -> Value {
    site.ok("kubeconfig --merge --use");
    site.kubectl("create secret generic data --from-literal KEY=written-before");
    site.apply(OBJECTS);
    let (written, mut newest) = (Timestamp::now(), Value::Null);
    wait_patiently("a scheduled snapshot has the data", || {
        let listed = site.ok("etcd snapshots -o json").json()["snapshots"].take();
        newest = listed.as_array().unwrap().last().cloned().unwrap_or_default();
        newest["places"].to_string().contains("mirror.test")
            && newest["taken"].as_str().unwrap().parse::<Timestamp>().unwrap() > written
    });
    let name = newest["name"].as_str().unwrap();
    site.ok(&format!("etcd snapshots --download {name}"));
    assert_eq!(newest["size"], site.path("cctl-data/snapshots").join(name).metadata().unwrap().len());
    assert!(!site.cloud.succeeds(&site.worker(), &format!("grep -rqs {SECRET} /etc/cctl /var/lib/cctl")));
    site.get("service public")
}

/// Returns the fingerprint.
fn check_status(site: &Cluster) -> String {
    let outcome = site.start("status --exit-code -o json").finish();
    let status = outcome.json();
    // The testbed's Kubernetes may be past its end of life.
    let warnings = status["warnings"].as_array().unwrap();
    assert!(
        warnings.iter().all(|warning| warning["subject"].as_str().unwrap().starts_with("Kubernetes")),
        "{status:#}"
    );
    assert_eq!(outcome.code, Some(if warnings.is_empty() { 0 } else { 3 }));
    assert!(status["kubernetes"]["backups"]["last"].is_string(), "{status:#}");
    let metrics = "cat /var/lib/node_exporter/textfile_collector/cctl.prom";
    let metrics = site.cloud.run(&site.cloud.names("control-plane")[0], metrics);
    metrics.says("cctl_backup_failing 0").says("cctl_etcd_healthy 1").says(r#"{file="pki/apiserver.crt"}"#);
    status["kubernetes"]["backups"]["fingerprint"].as_str().unwrap().to_owned()
}

/// Asks the server itself, past cctl and the nodes. `path` follows the bucket's name.
fn s3(port: u16, method: &str, path: &str) -> Vec<u8> {
    let mut curl = Command::new("curl");
    // The server takes a moment to be ready once it listens.
    curl.args([
        "-fsS",
        "--retry",
        "5",
        "--noproxy",
        "*",
        "-X",
        method,
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
    ]);
    curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--user", &format!("tester:{SECRET}")]);
    let answer = curl.arg(format!("http://127.0.0.1:{port}/backups{path}")).output().unwrap();
    assert!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr));
    answer.stdout
}

fn stored_keys(port: u16) -> Vec<String> {
    let listing = String::from_utf8(s3(port, "GET", "")).unwrap();
    Regex::new("<Key>([^<]+)").unwrap().captures_iter(&listing).map(|found| found[1].to_owned()).collect()
}
