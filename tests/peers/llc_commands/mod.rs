//! The commands that run llc or read a compiler's dumps: their target, their blame, and what counts as a pass.

mod blame;
mod builds;
mod campaigns;
mod inactive_lanes;
mod nothing_checked;
mod passes;
mod target;

use std::os::unix::fs::PermissionsExt;

use assert_cmd::assert::Assert;
use tempfile::TempDir;

use crate::common;

/// A kernel that names no GPU. `ATTRIBUTES` marks the place of its attributes.
const KERNEL: &str = "
define amdgpu_kernel void @k(ptr addrspace(1) %p) ATTRIBUTES {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %lane
  %old = load i32, ptr addrspace(1) %at
  %new = xor i32 %old, 305419896
  store i32 %new, ptr addrspace(1) %at
  ret void
}
";
const PROGRAM: &str = "output out[16]\n%x: i32 = lane_id\nstore out[0], %x\n";

fn kernel(attributes: &str) -> String {
    KERNEL.replace("ATTRIBUTES", attributes)
}

fn kernel_for(gpu: &str) -> String {
    kernel(&format!("\"target-cpu\"=\"{gpu}\""))
}

/// A folder to run commands in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| drop(common::file(&folder.0, name, text)));
        folder
    }

    /// Adds a shell script called `llc`.
    fn with_llc(self, script: &str) -> Folder {
        let path = common::file(&self.0, "llc", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    fn run(&self, words: &str) -> Assert {
        common::wavecheck(words).current_dir(&self.0).assert()
    }

    /// Runs another program, which must succeed.
    fn run_other(&self, line: &str) {
        let mut words = line.split(' ');
        assert_cmd::Command::new(words.next().unwrap()).args(words).current_dir(&self.0).assert().success();
    }

    /// All that a command prints. It must end with `status` and say `expected`.
    #[track_caller]
    fn says(&self, words: &str, status: i32, expected: &str) -> String {
        let run = self.run(words).code(status);
        let said = common::stderr(&run) + &common::stdout(&run);
        assert!(said.contains(expected), "`{words}` does not say `{expected}`:\n{said}");
        said
    }

    fn text(&self, name: &str) -> String {
        common::text(self.0.path().join(name))
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }
}
