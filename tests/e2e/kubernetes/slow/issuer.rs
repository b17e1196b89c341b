//! An OpenID Connect issuer of the test's own. Each API server finds a copy of it on its node's loopback.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::json;

use crate::kubernetes::Cluster;

pub const URL: &str = "https://127.0.0.1:8443";

const SERVER: &str = "
import http.server, ssl
server = http.server.ThreadingHTTPServer(('127.0.0.1', 8443), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('/srv/issuer.crt', '/srv/issuer.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
";

pub struct Issuer<'a> {
    site: &'a Cluster,
    /// It signs the tokens.
    node: String,
    pub certificate: String,
}

impl<'a> Issuer<'a> {
    pub fn start(site: &'a Cluster) -> Self {
        let nodes = site.cloud.names("control-plane");
        let on_first = |command: &str| site.cloud.run(&nodes[0], command).stdout;
        on_first(
            "mkdir -p /srv; openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=issuer \
             -addext subjectAltName=IP:127.0.0.1 -keyout /srv/issuer.key -out /srv/issuer.crt",
        );
        let (key, certificate) = (on_first("cat /srv/issuer.key"), on_first("cat /srv/issuer.crt"));
        let modulus = on_first("openssl rsa -noout -modulus -in /srv/issuer.key | cut -d= -f2");
        let modulus = BASE64_URL_SAFE_NO_PAD.encode(hex::decode(modulus.trim()).unwrap());
        let discovery = json!({ "issuer": URL, "jwks_uri": format!("{URL}/keys") });
        let keys =
            json!({ "keys": [{ "kty": "RSA", "alg": "RS256", "use": "sig", "n": modulus, "e": "AQAB" }] });
        let files = [
            ("issuer.key", key),
            ("issuer.crt", certificate.clone()),
            ("issuer.py", SERVER.to_owned()),
            ("www/.well-known/openid-configuration", discovery.to_string()),
            ("www/keys", keys.to_string()),
        ];
        let write = |(name, text): (&str, String)| {
            format!("echo {} | base64 -d >/srv/{name}\n", BASE64_STANDARD.encode(text))
        };
        let serve = "systemd-run -q --working-directory /srv/www python3 /srv/issuer.py";
        let script = format!("mkdir -p /srv/www/.well-known\n{}{serve}", files.map(write).concat());
        nodes.iter().for_each(|node| drop(site.cloud.run(node, &script)));
        Self { site, node: nodes[0].clone(), certificate }
    }

    /// Ada's, who is in the group `readers`.
    pub fn token(&self, client: &str) -> String {
        let expires = jiff::Timestamp::now().as_second() + 3600;
        let claims =
            json!({ "iss": URL, "aud": client, "sub": "ada", "groups": ["readers"], "exp": expires });
        let signed = [json!({ "alg": "RS256" }), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let sign = format!("printf %s {signed} | openssl dgst -sha256 -sign /srv/issuer.key | base64 -w 0");
        let signature = BASE64_STANDARD.decode(self.site.cloud.run(&self.node, &sign).stdout.trim()).unwrap();
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
