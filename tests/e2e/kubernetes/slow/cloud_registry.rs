//! A real kubelet logs in to a stand-in for ECR, which runs on its node's loopback with the metadata service's.

use crate::kubernetes::{Cluster, wait_patiently};

const REGISTRY: &str = "123456789012.dkr.ecr.eu-central-1.amazonaws.com";
const STAND_IN: &str = "http://127.0.0.1:8099";
const PROVIDER: &str = "/etc/cctl/registry-login.json";

/// It has no image. It notes a pull that comes with the login which it has handed out.
const SERVER: &str = r#"
import base64, http.server, json
login = base64.b64encode(b"AWS:of-the-node").decode()
roles = "/latest/meta-data/iam/security-credentials/"
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        said, has_session = self.headers.get("Authorization", ""), self.headers["X-aws-ec2-metadata-token"] == "v2"
        status, text = 200, ""
        if self.command == "PUT":
            text = "v2"
        elif has_session:
            text = "node" if self.path == roles else json.dumps({"AccessKeyId": "DUMMY", "SecretAccessKey": "dummy", "Token": "dummy"})
        elif self.command == "POST" and "Credential=DUMMY/" in said and "/eu-central-1/ecr/" in said:
            text = json.dumps({"authorizationData": [{"authorizationToken": login}]})
        elif said == "Basic " + login:
            status = 404
            open("/srv/pulled", "w").write(self.path)
        else:
            status = 401
        self.send_response(status)
        self.send_header("WWW-Authenticate", "Basic realm=ecr")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
    do_HEAD = do_POST = do_PUT = do_GET
http.server.ThreadingHTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
"#;

pub fn a_pull_has_the_nodes_login(site: &Cluster) {
    let worker = site.worker();
    let script = format!(
        "mkdir -p /srv /etc/containerd/certs.d/{REGISTRY}
         printf '%s\\n' 'server = \"{STAND_IN}\"' '[host.\"{STAND_IN}\"]' >/etc/containerd/certs.d/{REGISTRY}/hosts.toml
         echo '{SERVER}' >/srv/ecr.py
         systemd-run -q python3 /srv/ecr.py
         sed -i -E 's|https?://[^\"]+|{STAND_IN}|g' {PROVIDER}
         systemctl restart kubelet"
    );
    site.cloud.run(&worker, &script);
    // No call may go to the real addresses.
    let configuration = site.cloud.read(&worker, PROVIDER);
    assert_eq!((configuration.matches("://").count(), configuration.matches(STAND_IN).count()), (2, 2));

    site.apply(&format!(
        "{{ apiVersion: v1, kind: Pod, metadata: {{ name: private }},
           spec: {{ nodeName: {worker}, containers: [{{ name: main, image: '{REGISTRY}/app:1' }}] }} }}"
    ));
    wait_patiently("the pull is authorised", || {
        site.cloud.read(&worker, "/srv/pulled").starts_with("/v2/app/")
    });
    site.kubectl("delete pod private --grace-period 0 --force");
}
