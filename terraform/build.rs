//! Cargo notices a changed template by itself, but not a new one.

fn main() {
    for folder in ["cluster", "iam", "modules", "shared"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
