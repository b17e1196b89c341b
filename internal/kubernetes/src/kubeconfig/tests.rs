//! The edits, on texts. The end-to-end tests have kubectl judge the files.

use fastrand::Rng;
use serde_json::{Value, json};

use super::document::Document;
use super::{Credential, LISTS};

const NAME: &str = "demo-0a1b2c3d";

fn merged(bytes: &[u8], key: &str) -> Result<Vec<u8>, String> {
    let credential = Credential {
        cluster: NAME.into(),
        server: "https://192.0.2.1:6443".into(),
        ca: "Q0E=".into(),
        certificate: "Q0VSVA==".into(),
        key: key.into(),
        user: "tester".into(),
        expires: jiff::Timestamp::UNIX_EPOCH,
    };
    let mut document = Document::parse(bytes)?;
    for list in LISTS {
        document.put(list, &credential.entry(list, document.entry(list, NAME)))?;
    }
    Ok(document.bytes())
}

fn removed(bytes: &[u8]) -> Vec<u8> {
    let mut document = Document::parse(bytes).unwrap();
    document.remove(NAME).unwrap();
    document.bytes()
}

#[test]
fn entries_take_the_style_around_them_and_keep_what_the_user_added() {
    let before = "\
clusters: [] # none yet
contexts:
    # ours
    - context: { cluster: old, user: old, namespace: 'no' }
      name: demo-0a1b2c3d
    # theirs
    - name: work
users: [{ name: work }] # one
";
    let after = r#"clusters: # none yet
- name: demo-0a1b2c3d
  cluster:
    certificate-authority-data: Q0E=
    server: https://192.0.2.1:6443
contexts:
    # ours
    - name: demo-0a1b2c3d
      context:
        cluster: demo-0a1b2c3d
        user: demo-0a1b2c3d
        namespace: "no"
    # theirs
    - name: work
users: [{ name: work }, {"name":"demo-0a1b2c3d","user":{"client-certificate-data":"Q0VSVA==","client-key-data":"S0VZ"}}] # one
"#;
    assert_eq!(String::from_utf8(merged(before.as_bytes(), "S0VZ").unwrap()).unwrap(), after);
}

#[test]
fn what_cannot_be_edited_safely_is_refused_without_quoting_it() {
    let bomb: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    for (text, reason) in [
        ("users: &all\n- name: hunter2\ncontexts: *all\n", "`contexts` is written in a way"),
        (
            "users:\n- name: demo-0a1b2c3d\n  user: &u { token: hunter2 }\n- { name: b, user: *u }\n",
            "`users` is written in a way",
        ),
        ("users:\n- name: a\n  user: { token: hunter2\n", "not valid YAML in line"),
        ("users: []\nclusters: []\nusers: [{ name: hunter2 }]\n", "a second time in line 3"),
        ("users: []\n---\nusers: []\n", "several YAML documents"),
        ("users: { hunter2: a }\n", "`users` is not a list"),
        ("apiVersion: v1\nkind: Secret\n", "not a kubeconfig"),
        ("version: v1\nname: demo\n", "not a kubeconfig"),
        ("hunter2", "not a kubeconfig"),
        (&format!("kind: Config\na0: &a0 x\n{bomb}"), " in line"),
    ] {
        let error = merged(text.as_bytes(), "S0VZ").unwrap_err();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{text}\n{error}");
    }
}

/// A kubeconfig in a layout of chance, and whether each of its lists has entries.
fn any_kubeconfig(rng: &mut Rng, has_ours: bool) -> (String, bool) {
    let pick = |rng: &mut Rng, texts: &[&str]| texts[rng.usize(..texts.len())].to_owned();
    let note = |rng: &mut Rng| pick(rng, &["", "", "  ", " # a: [b], - ü ✓"]);
    let (is_json, mut is_full) = (rng.u8(..4) == 0, true);
    let (mut parts, mut fields) = (vec!["kind: Config\n".to_owned()], json!({ "kind": "Config" }));
    for list in LISTS {
        let mut names: Vec<_> = (0..rng.usize(..4)).map(|index| format!("wörk-{index}")).collect();
        is_full &= !names.is_empty();
        if has_ours {
            names.insert(rng.usize(..=names.len()), NAME.into());
        }
        let indent = pick(rng, &["", "  ", "    "]);
        let is_flow = rng.u8(..3) == 0;
        let mut items = Vec::new();
        for name in &names {
            let (note, between) = (if name == NAME { String::new() } else { note(rng) }, note(rng));
            let last = pick(
                rng,
                &[
                    "x: 'it''s, ]'",
                    "x:",
                    "x: |\n@    - text\n@    # too",
                    "x: [a,\n@    b]",
                    "x:\n@  - \"#\"",
                ],
            );
            let dash = pick(rng, &["- ", "-\n@  "]);
            items.push(match is_flow {
                true => format!("{{ name: {name}, x: \"}}, #\" }}{}", pick(rng, &["", " ", " # ü, ]\n "])),
                false => format!("@{dash}name: {name}{note}\n@  {last}\n{}\n", between.trim())
                    .replace('@', &indent),
            });
        }
        let (note, comma) = (note(rng), pick(rng, &[",", ", ", ",\n  ", ", # ü, ]\n  "]));
        parts.push(match names.len() {
            0 if rng.bool() => continue,
            0 => format!("{list}:{}{note}\n", pick(rng, &["", " null", " ~", " []", " [ ]", "\n  []"])),
            _ if is_flow => {
                format!("\"{list}\": [{}{}]{note}\n", items.join(&comma), pick(rng, &["", ",", "\n "]))
            }
            _ => format!("{list}:{note}\n{}", items.concat()),
        });
        fields[list] = (names.iter().map(|name| json!({ "name": name }))).fold(Value::Null, |list, entry| {
            [list.as_array().cloned().unwrap_or_default(), vec![entry]].concat().into()
        });
    }
    rng.shuffle(&mut parts);
    let text = match rng.u8(..3) {
        _ if !is_json => {
            let margin = pick(rng, &["", "", "  "]);
            let body: String = parts.concat().lines().map(|line| format!("{margin}{line}\n")).collect();
            pick(rng, &["", "---\n", "# mine\n\n"]) + &body + &pick(rng, &["", "# end", "...\n", "\n\n"])
        }
        0 => fields.to_string(),
        1 => format!("{fields:#}\n"),
        _ => format!("{fields:#}").replace("  ", "\t"),
    };
    (text.replace('\n', &pick(rng, &["\n", "\n", "\r\n"])), is_full)
}

#[test]
fn in_any_layout_a_merge_only_adds_a_renewal_changes_only_the_key_and_a_removal_undoes_it() {
    for seed in 0..400 {
        let (rng, has_ours) = (&mut Rng::with_seed(seed), seed % 3 == 0);
        let (before, is_full) = any_kubeconfig(rng, has_ours);
        let text = |bytes: Result<Vec<u8>, String>| {
            String::from_utf8(bytes.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{before}"))).unwrap()
        };
        let after = text(merged(before.as_bytes(), "S0VZ"));
        let context = format!("seed {seed}:\n{before}\nbecame\n{after}");
        assert_eq!(after.matches("client-key-data").count(), 1, "{context}");
        assert_eq!(text(merged(after.as_bytes(), "TkVX")), after.replace("S0VZ", "TkVX"), "{context}");
        let undone = text(Ok(removed(after.as_bytes())));
        assert!(!undone.contains(NAME), "{context}");
        for kept in ["wörk", "✓", "# ü, ]", "# mine", "# end"] {
            assert_eq!(
                [&after, &undone].map(|text| text.matches(kept).count()),
                [before.matches(kept).count(); 2],
                "{context}"
            );
        }
        if before.contains('\r') {
            assert_eq!(after.matches('\n').count(), after.matches("\r\n").count(), "{context}");
        }
        if serde_json::from_str::<Value>(&before).is_ok() {
            assert!(
                [&after, &undone].iter().all(|text| serde_json::from_str::<Value>(text).is_ok()),
                "{context}"
            );
        }
        if is_full && !has_ours {
            assert_eq!(undone, before, "{context}");
        }
    }
}

#[test]
fn a_clusters_own_file_goes_with_it_unless_others_have_added_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    std::fs::write(&path, "users:\n- name: own\n- name: other\n").unwrap();
    super::retire("own", &path).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "users:\n- name: other\n");
    super::retire("other", &path).unwrap();
    assert!(!path.exists());
    super::retire("other", &path).unwrap();
}

#[test]
fn a_file_of_another_kind_with_an_api_version_is_no_kubeconfig() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Chart.yaml");
    for text in ["apiVersion: v1\nname: chart\n", "apiVersion: 1\nusers: []\n"] {
        std::fs::write(&path, text).unwrap();
        assert!(super::remove("own", &path).unwrap_err().to_string().contains("not a kubeconfig"));
    }
}
