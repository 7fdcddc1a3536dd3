"""ripgrep, for builds whose makers ship none. Layers may count on it with every agent."""

from armslength.builds.npm_packages import NpmPackage

TOOLS_FOLDER = "tools"  # in the build
RIPGREP_PACKAGES = (
    NpmPackage(
        name="@vscode/ripgrep-linux-x64",
        version="1.18.0",
        sha256={"x86_64": "8cc06e25e29f9c258ee9a09eecd7707c1ea2e99d9e76151e53dbe39f8d6b4a09"},
        folder="package/bin",
        into=TOOLS_FOLDER,
    ),
    NpmPackage(
        name="@vscode/ripgrep-linux-arm64",
        version="1.18.0",
        sha256={"aarch64": "2d65504a71ea421d1c457177ebefcbe0d2d3a1f60f9709b6337f1d933553064b"},
        folder="package/bin",
        into=TOOLS_FOLDER,
    ),
)
