//! Who becomes a node, and who gets a serving certificate. Other tests' clusters go through these checks.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::kubernetes::access::address;
use crate::kubernetes::{Cluster, wait_patiently};

/// It is in the workers' subnet and runs their very user-data. Only its security group is its own.
pub fn a_machine_with_the_user_data_alone_stays_outside(site: &Cluster) {
    let (ec2, nodes) = (|call: &str| site.cloud.api.call("ec2", call), site.node_names());
    let filter = format!("Filter.1.Name=private-ip-address Filter.1.Value.1={}", address(&site.worker()));
    let worker = ec2(&format!("DescribeInstances {filter}"));
    let [id, image, subnet, network] = ["instanceId", "imageId", "subnetId", "vpcId"]
        .map(|name| worker.one(&format!("instancesSet/item/{name}")));
    let user_data =
        ec2(&format!("DescribeInstanceAttribute InstanceId={id} Attribute=userData")).one("userData/value");
    let group = ec2(&format!("CreateSecurityGroup GroupName=other GroupDescription=other VpcId={network}"))
        .one("groupId");
    ec2(&format!(
        "AuthorizeSecurityGroupIngress GroupId={group} IpPermissions.1.IpProtocol=-1 IpPermissions.1.IpRanges.1.CidrIp=0.0.0.0/0"
    ));
    let started = ec2(&format!(
        "RunInstances ImageId={image} InstanceType=m6a.large MinCount=1 MaxCount=1 SubnetId={subnet} SecurityGroupId.1={group} UserData={user_data}"
    ));
    let outsider = format!("ip-{}", started.one("instancesSet/item/privateIpAddress").replace('.', "-"));

    let is_denial = |line: &str| line.contains("gets no certificate") && line.contains("reach port 791");
    wait_patiently("the machine is denied", || site.log(&outsider).lines().any(is_denial));
    assert_eq!(site.node_names(), nodes);
    assert!(!site.cloud.succeeds(&outsider, "test -e /var/lib/cctl/admitted"));

    ec2(&format!("TerminateInstances InstanceId.1={}", started.one("instancesSet/item/instanceId")));
    wait_patiently("it is gone", || !site.cloud.running().contains(&outsider));
    ec2(&format!("DeleteSecurityGroup GroupId={group}"));
}

/// With no cctl running.
pub fn a_late_worker_joins(site: &Cluster) {
    let late = site.add_worker();
    wait_patiently("the late worker is ready", || site.ready_nodes().contains(&late));
    the_api_server_checks_each_kubelet(site);
}

pub fn the_api_server_checks_each_kubelet(site: &Cluster) {
    for node in site.cloud.names("control-plane") {
        site.cloud.run(&node, "pgrep -af '^kube-apiserver '").says("--kubelet-certificate-authority=");
    }
    for node in site.cloud.running() {
        let pods = format!(
            "get pods --namespace kube-system --selector k8s-app=kube-proxy --field-selector spec.nodeName={node}"
        );
        wait_patiently(&format!("the logs on {node} can be read"), || {
            let pod = site.try_kubectl(&format!("{pods} --output name")).stdout;
            !site.try_kubectl(&format!("logs --namespace kube-system {pod}")).stdout.is_empty()
        });
    }
}

/// The hourly renewal also mends a certificate that is not the cluster's, which the API server refuses.
pub fn a_self_signed_kubelet_is_refused_until_it_renews(site: &Cluster) {
    let worker = site.worker();
    let ask = || site.try_kubectl(&format!("get --raw /api/v1/nodes/{worker}/proxy/healthz"));
    site.cloud.run(
        &worker,
        "systemctl stop cctl-renew.timer; rm /var/lib/kubelet/pki/kubelet.*; systemctl restart kubelet",
    );
    wait_patiently("the API server refuses it", || ask().stderr.contains("x509"));
    site.cloud.run(&worker, "systemctl start cctl-renew.timer cctl-renew.service");
    wait_patiently("it answers again", || ask().stdout == "ok");
}

/// The worker asks with its own credential: as a kubelet would, and as cctl's own program does.
pub fn no_node_gets_a_certificate_for_anothers_address(site: &Cluster) {
    let (worker, foreign) = (site.worker(), address(&site.cloud.names("control-plane")[0]));
    let as_worker = "kubectl --kubeconfig /etc/kubernetes/kubelet.conf";
    let make = format!(
        "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout /run/test.key \
         -subj /O=system:nodes/CN=system:node:{worker} -addext subjectAltName=DNS:{worker},IP:{foreign}"
    );
    let pem = BASE64_STANDARD.encode(site.cloud.run(&worker, &make).stdout);
    let lie = json!([{ "op": "add", "path": "/status/addresses/-", "value": { "type": "ExternalIP", "address": foreign } }]);
    for (name, annotations) in [("plain", json!({})), ("called", json!({ "cctl/address": foreign }))] {
        let request = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": { "name": name, "annotations": annotations },
            "spec": { "request": pem, "signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"] },
        });
        // The kubelet takes the address out again at some time, and a second copy is refused until then.
        let script = format!(
            "{as_worker} get node {worker} --output 'jsonpath={{.status.addresses}}' | grep -qF '\"{foreign}\"' ||
               curl -fsS --noproxy '*' --cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem \
                 -X PATCH -H 'Content-Type: application/json-patch+json' -d '{lie}' \
                 $({as_worker} config view --output 'jsonpath={{..server}}')/api/v1/nodes/{worker}/status
             echo '{request}' | {as_worker} create --validate=false --filename -"
        );
        site.cloud.run(&worker, &script);
        let conditions = || site.get(&format!("csr {name}"))["status"]["conditions"].take();
        wait_patiently("the request is judged", || conditions().is_array());
        let verdict = conditions()[0].take();
        assert!(
            verdict["type"] == "Denied" && verdict["message"].as_str().unwrap().contains(&foreign),
            "{verdict}"
        );
    }
    site.cloud.run(&worker, "systemctl restart kubelet");
}
