//! Whether llc makes the same instructions of a job's IR as the compiler does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::DeviceJob;
use crate::input::Input;
use crate::llc::Request;
use crate::skip::{Kind, Skip};

/// How many functions a message names.
const NAMED: usize = 5;

/// What the verdicts do not cover, if llc's code is not the compiler's.
pub(super) fn difference(job: &DeviceJob, request: &Request, input: &Input) -> Result<Option<Skip>> {
    if !job.makes_machine_code() {
        return Ok(Some(Kind::LeftOut.because("the compiler wrote only IR, of which a later step makes the code")));
    }
    let (own, of_llc) = (job.assembly()?, request.assembly(input)?);
    let (own, of_llc) = (String::from_utf8_lossy(&own), String::from_utf8_lossy(&of_llc));
    let (own, of_llc) = (instructions(&own), instructions(&of_llc));
    let names = own.keys().chain(of_llc.keys()).copied();
    let unlike: BTreeSet<_> = names.filter(|name| own.get(name) != of_llc.get(name)).collect();
    let mut named: Vec<_> = unlike.iter().take(NAMED).map(|name| format!("`{name}`")).collect();
    named.extend((unlike.len() > NAMED).then(|| format!("{} more", unlike.len() - NAMED)));
    Ok((!named.is_empty()).then(|| {
        Kind::Unchecked.because(format!(
            "llc's code differs from the compiler's own in {}, so the verdicts there are about other code",
            named.join(", ")
        ))
    }))
}

/// The instructions after each symbol, without comments and directives.
fn instructions(assembly: &str) -> BTreeMap<&str, Vec<&str>> {
    let (mut functions, mut symbol) = (BTreeMap::<_, Vec<_>>::new(), "");
    let code = assembly.split(".amdgpu_metadata").next().unwrap_or_default();
    for line in code.lines().map(|line| line.split(';').next().unwrap_or_default().trim()) {
        match line.strip_suffix(':') {
            _ if line.is_empty() || line.starts_with('.') => {}
            Some(label) => symbol = label,
            None => functions.entry(symbol).or_default().push(line),
        }
    }
    functions
}
