//! Each way to sign in. All their endpoints are the stand-in's.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256};
use rustls::SignatureScheme;
use serde_json::{Value, json};

use super::arm::{Arm, CLIENT, SUBSCRIPTION, TENANT, token};
use super::site;
use crate::testbed::{Engine, Outcome, Running, SECRET_KEY, Site};

/// Only cctl's own calls are made: the size is unknown, which takes a token to find out.
fn run(site: &Site<Arm>, variables: &[(&str, &str)]) -> Outcome {
    site.write_config(&site.config().replace("Standard_D2as_v5", "Standard_Z1"));
    let mut command = site.command("create --yes");
    command.env_remove("ARM_CLIENT_SECRET").envs(variables.iter().copied());
    Running::start(command).finish()
}

/// The request for a token.
#[track_caller]
fn sign_in(site: &Site<Arm>, variables: &[(&str, &str)]) -> String {
    run(site, variables).says("Standard_Z1 is not offered");
    site.cloud.lock().sign_ins.drain(..).collect()
}

#[test]
fn secrets_oidc_and_managed_identities_sign_in_in_the_providers_order() {
    let site = site(Engine::Tofu);
    fs::write(site.path("proof"), format!("{SECRET_KEY}\n")).unwrap();
    let [ci, msi] = ["ci?job=1", "msi/token"].map(|path| format!("https://{}/{path}", site.cloud.host));
    let machine = [("ARM_USE_MSI", "true"), ("ARM_MSI_ENDPOINT", &msi)];
    let oidc = ("ARM_USE_OIDC", "true");
    let github = [oidc, ("ACTIONS_ID_TOKEN_REQUEST_URL", &ci), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")];
    let pipelines = [
        oidc,
        ("SYSTEM_OIDCREQUESTURI", &ci),
        ("SYSTEM_ACCESSTOKEN", "job"),
        ("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "link"),
    ];
    let workload = [("ARM_USE_AKS_WORKLOAD_IDENTITY", "true"), ("AZURE_FEDERATED_TOKEN_FILE", "proof")];
    for (variables, expected) in [
        (
            &[("ARM_CLIENT_SECRET_FILE_PATH", "proof"), oidc, ("ARM_OIDC_TOKEN", "a")][..],
            "client_secret=".into(),
        ),
        (&[oidc, ("ARM_OIDC_TOKEN", "given")], "client_assertion=given client_assertion_type=urn:".into()),
        (&workload, format!("client_assertion={SECRET_KEY} ")),
        (&github, "client_assertion=GET Bearer job job=1&audience=api".into()),
        (
            &pipelines,
            "client_assertion=POST Bearer job job=1&api-version=7.1&serviceConnectionId=link".into(),
        ),
        (
            &[("ARM_OIDC_TOKEN", "not switched on")],
            format!("resource=https://{} client_id={CLIENT}", site.cloud.host),
        ),
    ] {
        let request = sign_in(&site, &[variables, &machine].concat());
        assert!(request.contains(&expected), "{variables:?}: {request}");
    }

    run(&site, &[]).says("no valid credential").says("az login");
    fs::write(site.path("proof"), "an-outdated-secret").unwrap();
    let refused = run(&site, &[("ARM_CLIENT_SECRET_FILE_PATH", "proof")]);
    assert!(!refused.says("AADSTS7000215").text().contains("an-outdated-secret"));
    run(&site, &[("ARM_METADATA_HOSTNAME", ""), ("ARM_ENVIRONMENT", "moon")]).says("no cloud of Azure");
}

#[test]
fn a_certificate_signs_its_assertion() {
    let (site, key) = (site(Engine::Tofu), KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap());
    let certificate =
        Certificate::from_der(CertificateParams::default().self_signed(&key).unwrap().der()).unwrap();
    let chain = PrivateKeyChain::new("1", PrivateKey::from_der(key.serialized_der()).unwrap(), [certificate]);
    let mut store = KeyStore::new();
    store.add_entry("own", KeyStoreEntry::PrivateKeyChain(chain));
    let archive = BASE64_STANDARD.encode(store.writer(SECRET_KEY).write().unwrap());
    let with = |password| {
        [("ARM_CLIENT_CERTIFICATE", archive.as_str()), ("ARM_CLIENT_CERTIFICATE_PASSWORD", password)]
    };

    let request = sign_in(&site, &with(SECRET_KEY));

    let assertion = request.split(' ').find_map(|pair| pair.strip_prefix("client_assertion=")).unwrap();
    let parts: Vec<_> =
        assertion.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).collect();
    let claims: Value = serde_json::from_slice(&parts[1]).unwrap();
    assert_eq!(claims["aud"], format!("https://{}/{TENANT}/oauth2/v2.0/token", site.cloud.host));
    let algorithms = rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms.mapping;
    let (_, rs256) =
        algorithms.iter().find(|(scheme, _)| *scheme == SignatureScheme::RSA_PKCS1_SHA256).unwrap();
    let signed = assertion.rsplit_once('.').unwrap().0;
    assert!(rs256[0].verify_signature(key.public_key_raw(), signed.as_bytes(), &parts[2]).is_ok());
    run(&site, &with("another")).says("the client certificate cannot be used");
}

#[test]
fn the_azure_cli_gives_the_subscription_and_the_token() {
    let site = site(Engine::Tofu);
    let variables = [("ARM_USE_CLI", ""), ("ARM_SUBSCRIPTION_ID", "")];
    run(&site, &variables).says("`az` does not run");

    let (az, answer) = (site.path("../bin/az"), json!({ "id": SUBSCRIPTION, "accessToken": token() }));
    fs::write(&az, format!("#!/bin/sh\necho \"$*\" >>asked\necho '{answer}'\n")).unwrap();
    fs::set_permissions(az, fs::Permissions::from_mode(0o755)).unwrap();

    assert_eq!(sign_in(&site, &variables), "");
    let scope = format!("--scope https://{}/.default --subscription {SUBSCRIPTION}", site.cloud.host);
    let expected = format!("account show --output json\naccount get-access-token {scope} --output json\n");
    assert_eq!(fs::read_to_string(site.path("asked")).unwrap(), expected);
}
