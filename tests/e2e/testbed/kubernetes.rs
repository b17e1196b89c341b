//! A real Kubernetes API server with its etcd, and no nodes.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{Server, next_port, tool, wait_until};

pub struct ApiServer {
    _servers: [Server; 2],
    folder: TempDir,
    port: u16,
}

impl ApiServer {
    pub fn start() -> Self {
        let (folder, [client, peer, port]) = (tempfile::tempdir().unwrap(), [(); 3].map(|()| next_port()));
        let program = |name: &str, arguments: &str| {
            let mut command = Command::new(tool("kubernetes/bin").join(name));
            command.current_dir(&folder).args(arguments.split_whitespace());
            command
        };
        let etcd = format!(
            "--listen-client-urls=http://127.0.0.1:{client} --advertise-client-urls=http://127.0.0.1:{client} --listen-peer-urls=http://127.0.0.1:{peer}"
        );
        let etcd = Server::start(&mut program("etcd", &etcd), client);

        let key = Command::new(tool("python/bin/openssl")).args(["genrsa", "2048"]).output().unwrap().stdout;
        fs::write(folder.path().join("key"), key).unwrap();
        fs::write(folder.path().join("tokens"), "dummy,tester,1,system:masters\n").unwrap();
        let arguments = format!(
            "--etcd-servers=http://127.0.0.1:{client} --secure-port={port} --bind-address=127.0.0.1 --cert-dir=. \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file=tokens \
             --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test \
             --service-cluster-ip-range=10.96.0.0/24"
        );
        let server = Self {
            _servers: [Server::start(&mut program("kube-apiserver", &arguments), port), etcd],
            folder,
            port,
        };
        let kubeconfig = format!(
            "{{ apiVersion: v1, kind: Config, current-context: test, users: [{{ name: test, user: {{ token: dummy }} }}],
                contexts: [{{ name: test, context: {{ cluster: test, user: test }} }}],
                clusters: [{{ name: test, cluster: {{ server: 'https://127.0.0.1:{port}', certificate-authority: apiserver.crt }} }}] }}"
        );
        fs::write(server.kubeconfig(), format!("---\n{kubeconfig}")).unwrap();
        wait_until("the default namespace exists", || {
            server.get("/api/v1/namespaces/default").contains("Active")
        });
        server
    }

    pub fn kubeconfig(&self) -> String {
        self.folder.path().join("kubeconfig").display().to_string()
    }

    pub fn get(&self, path: &str) -> String {
        let url = format!("https://127.0.0.1:{}{path}", self.port);
        let answer = Command::new("curl")
            .args([
                "--silent",
                "--insecure",
                "--noproxy",
                "*",
                "--header",
                "Authorization: Bearer dummy",
                &url,
            ])
            .output();
        String::from_utf8(answer.unwrap().stdout).unwrap()
    }
}
