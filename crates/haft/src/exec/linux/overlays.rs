//! The helper's side of the package stores: an overlay for each, mounted in its stage.

use std::{ffi::CString, fs, io, path::PathBuf};

use rustix::{
    fs::{CWD, FileType, Mode, OFlags, ResolveFlags},
    mount::{MountFlags, UnmountFlags, mount, mount_remount, unmount},
};

use super::wire::Overlay;
use crate::call::path::own_link;

const FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

#[derive(Default)]
pub(super) struct Overlays(Vec<PathBuf>);

impl Overlays {
    pub(super) fn mount(&mut self, overlay: Overlay) -> io::Result<()> {
        let Overlay { number, lower, hidden, upper, work } = overlay;
        let target = Overlay::target(number);
        // It lies between the two, and has a whiteout for each thing that is hidden.
        let mask = target.with_extension("mask");
        fs::create_dir(&target)?;
        fs::create_dir(&mask)?;
        for whiteout in hidden.iter().map(|path| mask.join(path)) {
            fs::create_dir_all(whiteout.with_file_name(""))?;
            rustix::fs::mknodat(CWD, &whiteout, FileType::CharacterDevice, Mode::empty(), 0)?;
        }

        // By descriptor, since the options have no way to quote a path.
        let open = |path| {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        };
        let folders = [open(mask.into())?, open(lower)?, open(upper)?, open(work)?];
        let [mask, lower, upper, work] = folders.each_ref().map(own_link);
        // Without `volatile`, each unmount would wait for the whole disk to be flushed.
        let options = format!(
            "lowerdir={mask}:{lower},upperdir={upper},workdir={work},userxattr,index=off,volatile"
        );
        mount("overlay", &target, "overlay", FLAGS, &*CString::new(options)?)?;
        // The kernel makes these with no permissions, which stops their owner's backups and clean-ups.
        for part in
            ["work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"]
        {
            _ = rustix::fs::chmod(format!("{work}/{part}"), Mode::RWXU);
        }
        self.0.push(target);
        Ok(())
    }

    /// Commands that are running keep it.
    pub(super) fn unmount(&mut self, number: usize) -> io::Result<()> {
        let target = Overlay::target(number);
        self.0.retain(|mounted| *mounted != target);
        unmount(&target, UnmountFlags::DETACH)?;
        fs::remove_dir_all(target.with_extension("mask"))
    }

    /// An overlay remembers each name that it has looked up, and does not hear of changes to the
    /// folders below it. A remount makes it forget.
    pub(super) fn refresh(&self) -> io::Result<()> {
        Ok(self.0.iter().try_for_each(|target| mount_remount(target, FLAGS, ""))?)
    }
}
