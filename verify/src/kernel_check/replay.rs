//! Keeps a launch on which a kernel differs from its IR, as files that `gcn-tv run` takes.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gcn_tv_grid::{Argument, Replay};
use gcn_tv_mir::Target;

use crate::npy;
use crate::system::{digest, output};

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

/// The IR and the object that a kernel comes from.
pub(super) struct Sources<'a> {
    pub name: &'a str,
    pub target: Target,
    pub ir: &'a str,
    pub object: &'a [u8],
}

/// Writes a folder under `out`, and returns its script. Buffers have elements of `size` bytes.
pub(super) fn keep(out: &Path, sources: &Sources, replay: &Replay, size: usize) -> Result<PathBuf> {
    let Replay { launch, groups, is_reversed, .. } = replay;
    let mut flags = format!("--grid {} --workgroup {}", triple(launch.groups), triple(launch.size));
    groups.iter().for_each(|&group| _ = write!(flags, " --only {}", triple(group)));
    launch.dynamic_lds.iter().for_each(|bytes| _ = write!(flags, " --lds {bytes}"));
    let mut files = vec![("kernel.ll".to_owned(), sources.ir.into()), ("kernel.hsaco".into(), sources.object.into())];
    for (index, argument) in launch.arguments.iter().enumerate() {
        let bytes = replay
            .bytes(index)
            .context("the kernel takes a descriptor, or reaches before a buffer or too far into one")?;
        let is_buffer = matches!(argument, Argument::Buffer(_));
        if is_buffer || bytes.len() > 8 {
            _ = write!(flags, " --arg {}.npy", index + 1);
            files.push((format!("{}.npy", index + 1), npy::of_unsigned(&bytes, if is_buffer { size } else { 1 })));
        } else {
            _ = write!(flags, " --arg {:#x}", bytes.iter().rev().fold(0u64, |all, &byte| all << 8 | u64::from(byte)));
        }
    }
    let (name, target) = (shlex::try_quote(sources.name)?, sources.target);
    let wave = format!("+wavefrontsize{}", target.wave_size());
    let order = if *is_reversed { " --last-wave-first" } else { "" };
    let script = format!(
        "# Runs the IR and the code on the launch that tells them apart.\ncd \"$(dirname \"$0\")\" || exit\n\
        set -- --function {name} {flags}\ngcn-tv run kernel.ll --mcpu {} --mattr={wave} \"$@\" --out expected\n\
        gcn-tv run kernel.hsaco \"$@\"{order} --out actual\n",
        target.cpu()
    );
    let folder =
        out.join("launches").join(&digest(&[sources.name.as_bytes(), sources.ir.as_bytes(), sources.object])[..12]);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
    files.push(("run.sh".into(), script.into_bytes()));
    files.iter().try_for_each(|(name, bytes)| output::write(&folder.join(name), bytes))?;
    Ok(folder.join("run.sh"))
}
