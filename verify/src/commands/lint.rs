//! `gcn-tv lint`

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use gcn_tv_checker::Report;
use gcn_tv_lint::read::{CodeObject, Listing, code_objects, is_binary};
use gcn_tv_lint::{Options, Rule};
use gcn_tv_mir::{Function, Target};

use crate::exit::Exit;
use crate::finished::{ToolOptions, Tools, is_for};
use crate::input::{self, Input, Kind};
use crate::options::{CheckOptions, ReportOptions, TargetOptions};
use crate::owed;
use crate::record::{PassRun, Record};
use crate::results::folder;
use crate::results::reporter::{Entry, Reporter};
use crate::shard::Shard;
use crate::skip;
use crate::system::jobs::Job;

/// The name for all of [`Rule::LLVM_ONLY`].
const LLVM_ONLY: &str = "llvm-only";
const ALL: &str = "all";

/// The files that are taken from a folder.
const EXTENSIONS: [&str; 5] = ["s", "amdgcn", "co", "hsaco", "mir"];

/// Find missing waits, hazards and uncovered resources in finished code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv lint kernel.s --mcpu gfx942
  gcn-tv lint kernel.hsaco --allow lds-barrier --deny llvm-only
  gcn-tv lint librocrand.so --mcpu gfx90a    only the code for this processor")]
pub struct Args {
    /// Assembly, a code object, a bundle, a host library, or MIR after llc's last pass; - is standard input. Of a folder,
    /// the files that end in .s, .amdgcn, .co, .hsaco and .mir
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep silent about this rule; `llvm-only` stands for those on which the manuals ask less than LLVM. May be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',', hide_possible_values = true,
        value_parser = PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.name()).chain([LLVM_ONLY])))]
    allow: Vec<String>,
    /// Take a breach of this rule for a fault, where it would be a note; `all` stands for every rule. May be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',', hide_possible_values = true,
        value_parser = PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.name()).chain([LLVM_ONLY, ALL])))]
    deny: Vec<String>,
    /// Take only the function with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    #[command(flatten)]
    tools: ToolOptions,
    /// The number of threads [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<u16>>,
    /// Take only share I of N of the files
    #[arg(long, value_name = "I/N", default_value_t, hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    report: ReportOptions,
}

struct Linter<'a> {
    args: &'a Args,
    check: CheckOptions,
    allowed: Vec<Rule>,
    denied: Vec<Rule>,
    tools: Tools<'a>,
}

pub fn run(args: &Args) -> Result<Exit> {
    args.target.withdraw_doubtful_rows();
    let named = |name: &String| match name.as_str() {
        LLVM_ONLY => Rule::LLVM_ONLY.to_vec(),
        ALL => Rule::ALL.to_vec(),
        name => Rule::named(name).into_iter().collect(),
    };
    let linter = Linter {
        args,
        check: CheckOptions {
            function: args.function.clone(),
            timeout: Duration::MAX,
            jobs: args.jobs,
            emit_smt: None,
        },
        allowed: args.allow.iter().flat_map(named).collect(),
        denied: args.deny.iter().flat_map(named).collect(),
        tools: args.tools.tools(),
    };
    let files = files(&args.files)?;
    let mut reporter = Reporter::new("lint", &args.report, args.shard)?;
    reporter.run_lists(&linter.check, args.shard.select(&files), "files", |path| linter.jobs(path));
    reporter.require_functions(&linter.check);
    reporter.finish()
}

fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let is_code = |file: &PathBuf| {
            file.is_file() && file.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
        };
        let found: Vec<_> = folder::walk(std::slice::from_ref(path))?.into_iter().filter(is_code).collect();
        ensure!(!found.is_empty(), "{} has no file that ends in .{}", path.display(), EXTENSIONS.join(", ."));
        files.extend(found);
    }
    Ok(files)
}

impl Linter<'_> {
    /// A job for each code object in the file.
    fn jobs(&self, path: &Path) -> Result<Vec<Job<'_, Vec<Entry>>>> {
        let (name, mut bytes) = (path.display().to_string(), input::read_bytes(path)?);
        let mut features = self.args.target.mattr.clone().unwrap_or_default();
        if !is_binary(&bytes) {
            let text = input::decode(&bytes);
            match Input::new(name.clone(), bytes) {
                Ok(input) if input.kind != Kind::Mir => {
                    bail!("{name} is LLVM IR; `gcn-tv llc --whole` compiles and checks it")
                }
                Ok(input) if text.lines().any(|line| line.starts_with("body:") || line.starts_with("--- |")) => {
                    let functions = input.module(&self.args.target.read_options())?.functions;
                    return Ok(vec![Box::new(move || {
                        functions.into_iter().filter_map(|it| self.record(&name, it, None)).collect()
                    })]);
                }
                _ if text.contains('\0') => {
                    bail!("{name} is neither text nor an ELF file, an archive or an offload bundle")
                }
                _ => (bytes, features) = self.tools.assemble(path, &text, &self.args.target)?,
            }
        }
        let wanted = self.args.target.mcpu.as_deref().map(|id| Target::split_id(id).0);
        let (images, mut jobs) = (code_objects(&bytes).with_context(|| name.clone())?, Vec::<Job<_>>::new());
        let (is_alone, mut others) = (images.len() == 1, Vec::new());
        for (image, number) in images.into_iter().zip(1..) {
            let object = CodeObject::parse(&image.bytes);
            let processor = object.as_ref().map_or("unknown", CodeObject::processor).to_owned();
            if object.is_ok() && wanted.is_some_and(|wanted| !is_for(&processor, wanted)) {
                others.push(processor);
                continue;
            }
            let name = if is_alone { name.clone() } else { format!("{name}({number}:{processor})") };
            let (bytes, features) = (image.bytes.into_owned(), features.clone());
            jobs.push(Box::new(move || {
                match object.map_err(Into::into).and_then(|it| self.tools.disassemble(&it, &bytes, &features)) {
                    Ok(functions) if functions.is_empty() => {
                        vec![skip::Kind::NotApplicable.because("it has no code").at(&name).into()]
                    }
                    Ok(functions) => functions
                        .into_iter()
                        .filter_map(|it| self.record(&name, it.function, Some(&it.listing)))
                        .collect(),
                    Err(error) => vec![Entry::Error(error.context(name))],
                }
            }));
        }
        others.sort();
        others.dedup();
        ensure!(
            !jobs.is_empty(),
            "{name} has code for {}, and none for {}",
            others.join(", "),
            wanted.unwrap_or_default()
        );
        Ok(jobs)
    }

    fn record(&self, file: &str, function: Function, listing: Option<&Listing>) -> Option<Entry> {
        let (start, mut options) = (Instant::now(), Options::default());
        (options.allowed, options.denied, options.listing) = (&self.allowed, &self.denied, listing);
        let outcome = self.check.wants(&function.name).then(|| owed::lint(&function, &options))?;
        let (report, code) = (Report::new(owed::verdict(&outcome), start.elapsed()), Arc::new(function));
        let run = PassRun { pass: None, instance: 0, before: code.clone(), after: Ok(code), llc: None };
        let mut record = Record::new(file, run, report);
        record.evidence = record.evidence.filter(|_| self.args.report.out.is_some());
        record.lint = Some(outcome);
        Some(record.into())
    }
}
