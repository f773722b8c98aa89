use std::path::Path;

/// A state folder for a runtime that was given none, which goes when the runtime does.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) fn new() -> Option<Scratch> {
        use std::os::unix::fs::PermissionsExt;

        let private = std::fs::Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix("haft-").permissions(private).tempdir().ok().map(Scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Package caches have folders that not even their owner can empty.
        if std::fs::remove_dir_all(self.path()).is_err() {
            let mut chmod = std::process::Command::new("chmod");
            _ = chmod
                .env("PATH", crate::call::path::SYSTEM_PROGRAMS)
                .args(["-R", "u+rwx"])
                .arg(self.path())
                .output();
        }
    }
}
