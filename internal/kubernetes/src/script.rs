//! Putting text into a shell script, where it stays text and reaches no command line.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A command that prints this content. `printf` is built into the shell.
pub(crate) fn emit(content: &str) -> String {
    format!("printf %s '{}' | base64 -d", BASE64_STANDARD.encode(content))
}

/// Replaces a file at once, so that a script which runs from it is not disturbed.
pub(crate) fn write_file(path: &str, content: &str, mode: u32) -> String {
    let path = quote(path);
    format!("{} | install -D -m {mode:o} /dev/stdin {path}.new\nmv {path}.new {path}\n", emit(content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let (folder, text) = (tempfile::tempdir().unwrap(), "it's $(false) `false` \\n é\n'\"");
        let path = folder.path().join("new folder/it's $HOME").display().to_string();
        let script = format!("{}printf %s {}", write_file(&path, text, 0o600), quote(text));
        let output = std::process::Command::new("bash").args(["-ec", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    }
}
