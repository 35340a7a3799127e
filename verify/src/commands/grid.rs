//! `gcn-tv run --grid`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcn_tv_grid::{Argument, Contents, Dispatched, Kernel, Launch, Places};
use gcn_tv_lint::read::{Parameter, Signature};
use gcn_tv_semantics::concrete::Stop;
use gcn_tv_semantics::float::Format;
use serde::Serialize;

use crate::exit::Exit;
use crate::npy::Array;
use crate::system::output;

/// The work-items of a workgroup, where nothing says.
const USUAL_SIZE: u32 = 256;

#[derive(clap::Args)]
#[command(next_help_heading = "A whole grid")]
#[group(skip)]
pub struct Args {
    /// Run the kernel on this many workgroups in each dimension, such as 8,2
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, conflicts_with_all = ["input", "trace"])]
    pub grid: Option<[u32; 3]>,
    /// The work-items of a workgroup [default: the kernel's required size, or else its largest]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, requires = "grid")]
    workgroup: Option<[u32; 3]>,
    /// Run only the workgroup with these ids; may be repeated
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = ids, requires = "grid")]
    only: Vec<[u32; 3]>,
    /// Let the last wave of each workgroup run ahead of the others, and not the first
    #[arg(long, requires = "grid")]
    last_wave_first: bool,
    /// The next argument: a .npy file, a whole number, or a number with a point. Repeat it for each
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true, requires = "grid")]
    arguments: Vec<String>,
    /// The bytes of LDS that the launch adds [default: as many as the processor has]
    #[arg(long, value_name = "BYTES", requires = "grid")]
    lds: Option<u32>,
    /// Write each array that the kernel changes into this folder, under its own file name
    #[arg(long, value_name = "DIR", requires = "grid")]
    out: Option<PathBuf>,
}

/// Up to three numbers, none below `least`, which also stands for those that are left out.
fn three_numbers(text: &str, least: u32) -> Result<[u32; 3]> {
    let mut numbers = text.split([',', 'x']).map(|number| number.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    ensure!(
        numbers.len() <= 3 && numbers.iter().all(|&it| it >= least),
        "expected up to three numbers from {least} on"
    );
    numbers.resize(3, least);
    Ok([numbers[0], numbers[1], numbers[2]])
}

fn dimensions(text: &str) -> Result<[u32; 3]> {
    three_numbers(text, 1)
}

fn ids(text: &str) -> Result<[u32; 3]> {
    three_numbers(text, 0)
}

/// A number in the size of its parameter, or in 32 bits.
fn number(text: &str, parameter: Option<&Parameter>) -> Result<Argument> {
    let size = parameter.map_or(4, |it| it.size as usize);
    let whole = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    let bits = match (whole, text.parse::<f64>(), size) {
        (Ok(whole), _, 1..=8) if (-(1 << (8 * size - 1))..1 << (8 * size)).contains(&whole) => whole as u64,
        (Ok(_), ..) => bail!("it does not fit the parameter's {size} bytes"),
        (_, Ok(real), 2) => Format::F16.encode(real),
        (_, Ok(real), 4) => Format::F32.encode(real),
        (_, Ok(real), 8) => Format::F64.encode(real),
        (_, Ok(_), _) => bail!("no float has the parameter's {size} bytes"),
        _ => bail!("expected a number, or the name of a file that ends in .npy"),
    };
    Ok(match parameter.map(|it| it.kind.as_str()) {
        Some("dynamic_shared_pointer") => Argument::Lds(bits as u32),
        Some("global_buffer") if bits != 0 => bail!("the parameter is a pointer, and takes a .npy file or 0"),
        _ => Argument::Value(bits.to_le_bytes()[..size].into()),
    })
}

/// What the kernel did to an array.
#[derive(Serialize)]
struct Change {
    argument: usize,
    file: PathBuf,
    elements: usize,
    changed: usize,
    /// The elements that rest on undefined values, or on instructions that are not modelled.
    unknown: usize,
    written_to: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Outcome {
    steps: u64,
    arrays: Vec<Change>,
    warnings: Vec<String>,
    stopped: Option<String>,
    #[serde(skip)]
    pub exit: Exit,
}

impl Args {
    fn launch(&self, signature: &Signature) -> Result<(Launch, Vec<(usize, Array)>)> {
        let mut parameters = signature.parameters.iter().flatten().filter(|it| !it.kind.starts_with("hidden_"));
        let (mut arguments, mut arrays) = (Vec::new(), Vec::new());
        for (index, text) in self.arguments.iter().enumerate() {
            let parameter = parameters.next();
            if !text.ends_with(".npy") {
                arguments.push(number(text, parameter).with_context(|| format!("argument {}, `{text}`", index + 1))?);
                continue;
            }
            let array = Array::read(Path::new(text))?;
            if parameter.is_some_and(|it| it.kind == "by_value") {
                arguments.push(Argument::Value(array.data().into()));
            } else {
                arguments.push(Argument::Buffer(Contents::Bytes(array.data().into())));
                arrays.push((index, array));
            }
        }
        let largest = [signature.most_work_items.unwrap_or(USUAL_SIZE), 1, 1];
        let size = self.workgroup.or(signature.required_size).unwrap_or(largest);
        Ok((Launch { groups: self.grid.unwrap_or([1; 3]), size, dynamic_lds: self.lds, arguments }, arrays))
    }

    /// Runs the grid, and writes the results.
    pub fn run(&self, kernel: &Kernel, places: &Places, step_limit: u64) -> Result<Outcome> {
        let (launch, arrays) = self.launch(kernel.signature())?;
        let is_within = |ids: &[u32; 3]| ids.iter().zip(launch.groups).all(|(&id, count)| id < count);
        ensure!(self.only.iter().all(is_within), "--only names a workgroup outside the grid");
        let dispatched = kernel.dispatch(&launch, &self.only, self.last_wave_first, step_limit)?;
        let mut changes = Vec::new();
        for (index, array) in &arrays {
            changes.push(self.keep(&dispatched, *index, array, &changes)?);
        }
        let is_known = changes.iter().all(|change| change.unknown == 0);
        Ok(Outcome {
            steps: dispatched.steps,
            arrays: changes,
            warnings: dispatched.warnings(places),
            stopped: dispatched.why_halted(places),
            exit: match dispatched.halt.map(|halt| halt.stop) {
                None if is_known => Exit::Right,
                Some(Stop::Failed | Stop::Trapped | Stop::Deadlock) => Exit::Wrong,
                _ => Exit::Unknown,
            },
        })
    }

    fn keep(&self, dispatched: &Dispatched, index: usize, array: &Array, earlier: &[Change]) -> Result<Change> {
        let (mut bytes, size) = (array.bytes.clone(), array.element_size);
        let unknown: BTreeSet<_> =
            dispatched.read_back(index, &mut bytes[array.start..]).iter().map(|at| at / size).collect();
        let changed =
            bytes[array.start..].chunks(size).zip(array.data().chunks(size)).filter(|(new, old)| new != old).count();
        let folder = self.out.as_ref().filter(|_| changed > 0 && dispatched.halt.is_none());
        let mut written_to = folder.zip(array.path.file_name()).map(|(folder, name)| folder.join(name));
        if let Some(path) = &mut written_to {
            if earlier.iter().any(|change| change.written_to.as_ref() == Some(path)) {
                path.set_extension(format!("{}.npy", index + 1));
            }
            let is_input = |text: &String| {
                path.canonicalize().is_ok_and(|own| Path::new(text).canonicalize().is_ok_and(|it| it == own))
            };
            ensure!(
                !self.arguments.iter().any(is_input),
                "--out would overwrite {}; name another folder",
                path.display()
            );
            std::fs::create_dir_all(path.with_file_name(""))
                .with_context(|| format!("cannot write {}", path.display()))?;
            output::write(path, &bytes)?;
        }
        let elements = array.data().len() / size;
        Ok(Change {
            argument: index + 1,
            file: array.path.clone(),
            elements,
            changed,
            unknown: unknown.len(),
            written_to,
        })
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(out, "  its waves ran {} instructions", self.steps)?;
        for Change { file, elements, changed, unknown, written_to, .. } in
            self.arrays.iter().filter(|it| it.changed + it.unknown > 0)
        {
            write!(out, "  {}: {changed} of {elements} elements changed", file.display())?;
            written_to.iter().try_for_each(|path| write!(out, "; written to {}", path.display()))?;
            writeln!(out)?;
            if *unknown > 0 {
                writeln!(
                    out,
                    "warning: {unknown} of them rest on memory that nothing wrote, or on what is not modelled"
                )?;
            }
        }
        self.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
        self.stopped.iter().try_for_each(|reason| writeln!(out, "no end: {reason}"))
    }
}
