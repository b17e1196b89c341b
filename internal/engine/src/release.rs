//! The engines that cctl can download, and where their publishers keep them.

use std::env::consts::{ARCH, OS};

use crate::{Flavor, Version};

/// One zip archive for this machine, and the checksum that it must have.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub flavor: Flavor,
    pub version: Version,
    pub sha256: String,
}

/// By platform.
type Checksums = &'static [(&'static str, &'static str)];

/// The versions that the test suite runs, in the order in which they are offered: OpenTofu's licence
/// restricts no use. The release workflow installs each of them.
const PINS: &[(Flavor, Version, Checksums)] = &[
    (
        Flavor::Tofu,
        Version(1, 11, 5),
        &[
            ("darwin_arm64", "ce81702643dcdea497259b4de4639d9ee73746560683b9d2b778aae8f7d62827"),
            ("linux_amd64", "901121681e751574d739de5208cad059eddf9bd739b575745cf9e3c961b28a13"),
            ("linux_arm64", "1b79f8fe3cbf7ac0540507bb6bd0ecab1675c78393bbf492867eaabb79840eec"),
        ],
    ),
    (
        Flavor::Terraform,
        Version(1, 15, 5),
        &[
            ("darwin_amd64", "3687d07c034b3e7deed5b072cd8ae2b34835bcb139baec3fc4f5fd534dabf5ed"),
            ("darwin_arm64", "01137660510005b918bba82154866fbeac4393163d8277c2abe861dfb5842c3c"),
            ("linux_amd64", "702b2136af6728c8ff037f843dd2dbce2b7ad88786b7381d1d72aefa250f601c"),
            ("linux_arm64", "06e7b48de826146c6d9331ba35b13da12332d8392be30d1dd6b789ba4713fff0"),
        ],
    ),
];

impl Release {
    /// Those whose checksums cctl carries for this machine.
    pub fn pinned() -> Vec<Self> {
        let own = platform();
        let for_this_machine = PINS.iter().filter_map(|(flavor, version, archives)| {
            let (_, sha256) = archives.iter().find(|(platform, _)| *platform == own)?;
            Some(Self { flavor: *flavor, version: *version, sha256: (*sha256).to_owned() })
        });
        for_this_machine.collect()
    }

    /// The variable that names a mirror of the publisher's folder of versions.
    pub fn mirror_variable(&self) -> &'static str {
        match self.flavor {
            Flavor::Terraform => "CCTL_TERRAFORM_MIRROR",
            Flavor::Tofu => "CCTL_TOFU_MIRROR",
        }
    }

    pub fn url(&self) -> String {
        let mirror = std::env::var(self.mirror_variable()).ok().filter(|mirror| !mirror.is_empty());
        self.url_at(mirror.as_deref(), &platform())
    }

    fn url_at(&self, mirror: Option<&str>, platform: &str) -> String {
        let (publisher, prefix) = match self.flavor {
            Flavor::Terraform => ("https://releases.hashicorp.com/terraform", ""),
            Flavor::Tofu => ("https://github.com/opentofu/opentofu/releases/download", "v"),
        };
        let (site, program, version) =
            (mirror.unwrap_or(publisher).trim_end_matches('/'), self.flavor.program(), self.version);
        format!("{site}/{prefix}{version}/{program}_{version}_{platform}.zip")
    }
}

/// In Go's words.
fn platform() -> String {
    format!("{OS}_{ARCH}").replace("macos", "darwin").replace("x86_64", "amd64").replace("aarch64", "arm64")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As OpenTofu's installer and HashiCorp's Homebrew formula have them.
    #[test]
    fn urls_are_the_publishers() {
        let url = |flavor, mirror| {
            Release { flavor, version: Version(1, 2, 3), sha256: String::new() }.url_at(mirror, "linux_arm64")
        };
        assert_eq!(
            url(Flavor::Tofu, None),
            "https://github.com/opentofu/opentofu/releases/download/v1.2.3/tofu_1.2.3_linux_arm64.zip"
        );
        assert_eq!(
            url(Flavor::Terraform, None),
            "https://releases.hashicorp.com/terraform/1.2.3/terraform_1.2.3_linux_arm64.zip"
        );
        assert_eq!(url(Flavor::Tofu, Some("http://m/x/")), "http://m/x/v1.2.3/tofu_1.2.3_linux_arm64.zip");
    }
}
