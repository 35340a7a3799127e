//! Reads assembly and code objects, by running LLVM's assembler and disassembler.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcn_tv_lint::read::{Assembly, CodeObject, Finished, code_objects, is_binary};
use gcn_tv_mir::{Dialect, Generation, ReadError, Target};

use crate::input;
use crate::llc::{Llc, locate};
use crate::options::TargetOptions;
use crate::system::process::{run_program, run_through_file};

/// Far more than either tool takes on the largest file that is read.
const LIMIT: Duration = Duration::from_secs(3600);

/// A code object, and its functions.
pub(crate) struct Object {
    pub bytes: Vec<u8>,
    pub functions: Vec<Finished>,
}

/// Whether a file is assembly, or holds code objects.
pub(crate) fn is_finished(bytes: &[u8]) -> bool {
    is_binary(bytes) || input::is_assembly(&input::decode(bytes))
}

/// The option of each command that reads finished code.
#[derive(clap::Args)]
pub(crate) struct ToolOptions {
    /// For assembly and code objects, the folder with llvm-mc and llvm-objdump [default: those of LLVM 22 on PATH]
    #[arg(long, value_name = "DIR")]
    llvm_tools: Option<PathBuf>,
}

impl ToolOptions {
    pub fn tools(&self) -> Tools<'_> {
        self.llvm_tools.as_deref().map_or(Tools::OnPath, Tools::In)
    }
}

/// Where LLVM's tools are found.
#[derive(Clone, Copy)]
pub(crate) enum Tools<'a> {
    OnPath,
    In(&'a Path),
    /// Those of this llc, if it is at least as new as the opcode table. Older ones print another syntax.
    For(&'a Llc),
}

impl Tools<'_> {
    fn find(self, name: &str) -> Result<PathBuf> {
        let release = Dialect::default();
        let numbered = || locate(Path::new(&format!("{name}-{}", release.0)));
        let found = match self {
            Self::OnPath => numbered().or_else(|| locate(Path::new(name))),
            Self::In(folder) => return Ok(folder.join(name)),
            Self::For(llc) if llc.dialect() >= release => llc.companion(name).or_else(numbered),
            Self::For(llc) => numbered().or_else(|| llc.companion(name)),
        };
        found.with_context(|| format!("neither {name}-{0} nor {name} is on PATH; install LLVM {0}", release.0))
    }

    /// The one code object of a file that is for the processor, or of its assembly.
    pub fn read(self, path: &Path, bytes: Vec<u8>, options: &TargetOptions) -> Result<Object> {
        let (name, features) = (path.display(), options.mattr.clone().unwrap_or_default());
        let (bytes, features) =
            if is_binary(&bytes) { (bytes, features) } else { self.assemble(path, &input::decode(&bytes), options)? };
        let wanted = options.mcpu.as_deref().map(|id| Target::split_id(id).0);
        let images = code_objects(&bytes).with_context(|| name.to_string())?;
        let objects = images.into_iter().map(|image| Ok((CodeObject::parse(&image.bytes)?, image.bytes)));
        let mut objects = objects.collect::<Result<Vec<_>>>().with_context(|| name.to_string())?;
        let all: Vec<_> = objects.iter().map(|(object, _)| object.processor().to_owned()).collect();
        objects.retain(|(object, _)| wanted.is_none_or(|wanted| is_for(object.processor(), wanted)));
        let [(object, bytes)] = &objects[..] else {
            bail!("{name} has code for {}; --mcpu must choose exactly one", all.join(", "));
        };
        let functions = self.disassemble(object, bytes, &features).with_context(|| name.to_string())?;
        Ok(Object { bytes: bytes.to_vec(), functions })
    }

    /// The functions of a code object. `features` add to those that it names.
    pub fn disassemble(self, object: &CodeObject, bytes: &[u8], features: &str) -> Result<Vec<Finished>> {
        if let Some(obstacle) = object.obstacle() {
            bail!(obstacle);
        }
        let program = self.find("llvm-objdump")?;
        let flags = [object.disassembler_flags(features), vec!["-".into()]].concat();
        let output = run_through_file(&program, &flags, bytes, LIMIT)
            .with_context(|| format!("{} failed", program.display()))?;
        // Symbols may have any bytes in their names.
        let text =
            String::from_utf8(output.stdout).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Ok(object.functions(&text, features)?)
    }

    /// The object of an assembly file, and the features that it was assembled with.
    pub fn assemble(self, path: &Path, text: &str, options: &TargetOptions) -> Result<(Vec<u8>, String)> {
        let (program, mut assembly, name) = (self.find("llvm-mc")?, Assembly::new(text), path.display());
        ensure!(!text.trim().is_empty(), "{name} is empty");
        let Some(id) = options.mcpu.as_deref().or(assembly.target().map(|target| target.1)) else {
            bail!(
                "{name} is neither MIR nor an object, and as assembly it has no `.amdgcn_target`; name the processor with --mcpu"
            );
        };
        let triple = options.mtriple.as_deref().or(assembly.target().map(|it| it.0)).unwrap_or(Target::DEFAULT_TRIPLE);
        let (processor, id_features) = Target::split_id(id);
        let features = [&id_features, options.mattr.as_deref().unwrap_or_default()].join(",");
        let target = Target::for_triple(triple, processor, &features).with_context(|| name.to_string())?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let run_with = |text: &str, features: &str, output: &str| {
            let flags = [
                format!("-triple={triple}"),
                format!("-mcpu={processor}"),
                format!("-mattr={}", features.trim_matches(',')),
                format!("-I={}", folder.display()),
                output.into(),
            ];
            run_program(&program, &flags, text.as_bytes(), LIMIT).map(|output| (output.stdout, features.to_owned()))
        };
        let run = |text: &str, features: &str| run_with(text, features, "-filetype=obj");
        // Without a descriptor, only the operands show the size of a wave.
        let wave64 = format!("{},+wavefrontsize64", features.trim_matches(','));
        let choices = match assembly.is_wave64() {
            _ if target.generation() < Generation::Gfx10 || features.contains("wavefrontsize") => vec![&features],
            Some(true) => vec![&wave64],
            Some(false) => vec![&features],
            None => vec![&features, &wave64],
        };
        // Nor does anything but the operands show whether they name halves of registers.
        let halves = match assembly.names_halves() {
            _ if target.generation() < Generation::Gfx11 || features.contains("real-true16") => &[""][..],
            true => &[",+real-true16"],
            false => &[",-real-true16", ",+real-true16"],
        };
        let with_halves = |halves| choices.iter().map(move |it| format!("{}{halves}", it.trim_matches(',')));
        let choices: Vec<_> = halves.iter().flat_map(with_halves).collect();
        if target.generation() >= Generation::Gfx12 {
            let encode = |text: &str| String::from_utf8(run_with(text, &choices[0], "-show-encoding").ok()?.0).ok();
            assembly.encode_shared_sources(encode);
        }
        let marked = assembly.marked();
        if let Some(assembled) = choices.iter().find_map(|features| run(&marked, features).ok()) {
            ensure!(!assembled.0.is_empty(), "{} wrote nothing for {name}", program.display());
            return Ok(assembled);
        }
        // The text without marks gives the columns that the user sees.
        run(&assembly.plain(), &choices[0]).map_err(|failure| {
            match (ReadError::of_pasting(text), failure.to_string().split_once("<stdin>")) {
                (Some(mark), _) => anyhow!("{name}:{mark}"),
                (None, Some((_, message))) => {
                    anyhow!("{name}{}", message.replace("<stdin>", &name.to_string()).replacen(" error:", "", 1))
                }
                (None, None) => anyhow!("{name}: {} failed: {failure}", program.display()),
            }
        })
    }
}

/// Whether code for `processor` is what the user asks for, perhaps by an old name such as `fiji`.
pub(crate) fn is_for(processor: &str, wanted: &str) -> bool {
    wanted == processor || !wanted.starts_with("gfx") && Target::new(wanted, "").ok() == Target::new(processor, "").ok()
}
