//! The HIP and OpenCL sources of a build, from its `compile_commands.json`, and the IR that each gives for a GPU.

use std::path::PathBuf;

use serde::Deserialize;

use crate::tool::{Tool, ToolError};

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// One source, for one GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compilation {
    pub file: PathBuf,
    /// A target id, if the command names one as HIP's do.
    pub gpu: Option<String>,
    directory: PathBuf,
    /// The compiler, and its flags less those that choose an output or a GPU.
    words: Vec<String>,
}

const ARCHITECTURES: [&str; 3] = ["--offload-arch=", "--amdgpu-target=", "--cuda-gpu-arch="];

/// Also gives how many entries are for no AMD GPU.
pub fn read(json: &str) -> Result<(Vec<Compilation>, usize), String> {
    let (mut all, mut others) = (Vec::new(), 0);
    for Entry { directory, file, command, arguments } in
        serde_json::from_str::<Vec<Entry>>(json).map_err(|it| it.to_string())?
    {
        let given = arguments.or_else(|| shlex::split(&command?)).filter(|it| !it.is_empty());
        let mut given = given
            .ok_or_else(|| format!("the entry of {} has no command that can be read", file.display()))?
            .into_iter();
        let (mut words, mut gpus) = (Vec::new(), Vec::new());
        while let Some(word) = given.next() {
            match ARCHITECTURES.iter().find_map(|it| word.strip_prefix(it)) {
                Some(list) => gpus
                    .extend(list.split(',').filter(|it| it.starts_with("gfx")).map(|it| Some(it.to_owned()))),
                None if matches!(&*word, "-o" | "-MF" | "-MT" | "-MQ" | "-MJ") => _ = given.next(),
                None if matches!(&*word, "-c" | "-MD" | "-MMD" | "-MP")
                    || word.starts_with("-save-temps") => {}
                None => words.push(word),
            }
        }
        gpus.extend((gpus.is_empty() && words.iter().any(|it| it.contains("amdgcn-"))).then_some(None));
        others += usize::from(gpus.is_empty());
        all.extend(gpus.into_iter().map(|gpu| Compilation {
            file: directory.join(&file),
            gpu,
            directory: directory.clone(),
            words: words.clone(),
        }));
    }
    Ok((all, others))
}

impl Compilation {
    /// Runs the build's own compiler as far as the optimised IR.
    pub fn ir(&self) -> Result<Vec<u8>, ToolError> {
        let device =
            self.gpu.iter().flat_map(|it| [format!("--offload-arch={it}"), "--cuda-device-only".to_owned()]);
        let compiler = Tool::new(&self.words[0], "the build's compiler").working_in(&self.directory);
        Ok(compiler
            .args(&self.words[1..])
            .args(device)
            .args(["-S", "-emit-llvm", "-w", "-Qunused-arguments", "-o", "-"])
            .run("")?
            .stdout)
    }

    /// The flag that gives llc the same level of optimisation. clang's own default is `-O2` for OpenCL, and else none.
    pub fn level(&self) -> &'static str {
        match self.words.iter().rfind(|it| it.starts_with("-O")).map(|it| &it[2..]) {
            Some("0") => "-O0",
            Some("" | "1" | "g") => "-O1",
            Some("3" | "fast") => "-O3",
            None if self.gpu.is_some() => "-O0",
            _ => "-O2",
        }
    }
}
