//! HTTPS on loopback, under a CA of its own.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Request, next_port};

/// Serves until the tests end. Returns the URL, and the CA's certificate.
pub fn serve_tls(handler: impl Fn(Request) -> Vec<u8> + Send + Sync + 'static) -> (String, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let settings = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let (settings, handler, port) = (Arc::new(settings.unwrap()), Arc::new(handler), next_port());
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut client = StreamOwned::new(ServerConnection::new(settings.clone()).unwrap(), client);
            let handler = handler.clone();
            std::thread::spawn(move || {
                let answer = handler(Request::read(&mut client)?);
                client.write_all(&answer).and_then(|()| client.flush())
            });
        }
    });
    (format!("https://127.0.0.1:{port}"), authority.pem())
}
