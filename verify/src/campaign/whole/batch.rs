//! Compiles many functions with as few starts of llc as their crashes allow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gcn_tv_generator::ir::Sample;
use gcn_tv_mir::Function;

use super::setup::{PATIENCE, Setup};
use crate::input::Input;
use crate::llc::{Ending, Failure, Llc, Request};
use crate::record::PassRun;
use crate::results::finding;

/// llc compiles about so much IR in the time that it takes to start, be it a debug build or a release.
const BYTES_FOR_A_START: usize = 6000;

/// A run is given up after three times its usual time, and so many starts more.
const SPARE_STARTS: usize = 12;

/// How long llc gets on one function before that is reported as a hang.
pub(super) fn hang_time(llc: &Llc) -> Duration {
    PATIENCE + llc.start_time() * 20
}

/// For each sample, its position and its run, or why llc refuses it. llc runs only when the next one is asked for.
pub(super) struct Batch<'a> {
    request: Request<'a>,
    has_users_input: bool,
    /// What a run on one function gets beyond the usual.
    patience: Duration,
    samples: &'a [Sample],
    /// Each sample as llc has read it, once it has.
    inputs: Vec<Option<Arc<Function>>>,
    /// The groups of samples that are still to be compiled, the next one last.
    pending: Vec<Vec<usize>>,
    ready: VecDeque<(usize, Result<PassRun, String>)>,
}

fn position(name: &str) -> Option<usize> {
    name.strip_prefix('f')?.parse().ok()
}

impl<'a> Batch<'a> {
    /// llc takes the samples in their order, so that those which may crash it should come first.
    pub fn new(llc: &'a Llc, setup: &Setup, samples: &'a [Sample]) -> Self {
        Self {
            request: setup.request(llc, &Sample::module(samples)),
            has_users_input: setup.has_users_input,
            patience: Duration::ZERO,
            samples,
            inputs: vec![None; samples.len()],
            pending: vec![(0..samples.len()).collect()],
            ready: VecDeque::new(),
        }
    }

    /// Makes it tell a hang from a slow compile, if `is_patient`.
    pub fn patient_if(self, is_patient: bool) -> Self {
        Self { patience: if is_patient { hang_time(self.request.llc) } else { Duration::ZERO }, ..self }
    }

    fn run(&mut self, group: &[usize]) -> Result<Ending> {
        let text = Sample::numbered_module(group.iter().map(|&at| (at, &self.samples[at])));
        let input = Input::new(finding::FROM_IR.into(), text.into())?;
        if group.iter().any(|&at| self.inputs[at].is_none()) {
            let read = if self.has_users_input { Request::inputs } else { Request::inputs_as_written };
            for function in read(&self.request, &input)? {
                let slot = position(&function.name).and_then(|at| self.inputs.get_mut(at));
                slot.into_iter().for_each(|slot| *slot = Some(function.clone()));
            }
        }
        let inputs: Vec<_> = group.iter().filter_map(|&at| self.inputs[at].clone()).collect();
        let usual = self.request.llc.start_time() * (SPARE_STARTS + 3 * input.bytes.len() / BYTES_FOR_A_START) as u32;
        self.request.ending(&input, &inputs, if group.len() == 1 { usual + self.patience } else { usual })
    }

    fn compile(&mut self, mut group: Vec<usize>) {
        let failure = match self.run(&group) {
            Ok(Ending::Finished(mut runs)) => {
                for at in group {
                    let own = runs.extract_if(.., |(input, _)| position(&input.name) == Some(at)).next();
                    self.ready.push_back((at, own.map_or_else(|| Err("llc makes no code of it".into()), |it| it.1)));
                }
                return;
            }
            Ok(Ending::Failed(failure)) => failure,
            Err(error) => Failure::Refused(format!("{error:#}")),
        };
        let named = failure.function().and_then(position);
        let Some(index) = group.iter().position(|&at| group.len() == 1 || Some(at) == named) else {
            return self.pending.extend([group.split_off(group.len() / 2), group]);
        };
        // Those before it go last, since they meet no further crash.
        group.rotate_left(index);
        let suspect = group.remove(0);
        match (&failure, &self.inputs[suspect]) {
            // It may only have been the last of many slow ones.
            (Failure::Hung { .. }, _) if !group.is_empty() => {
                return self.pending.extend([group.split_off(group.len() / 2), group, vec![suspect]]);
            }
            (Failure::Refused(_), _) | (_, None) => self.ready.push_back((suspect, Err(failure.to_string()))),
            (_, Some(input)) => {
                self.ready.push_back((suspect, Ok(self.request.whole_run(input, Err(failure.to_string())))));
            }
        }
        self.pending.push(group);
    }
}

impl Iterator for Batch<'_> {
    type Item = (usize, Result<PassRun, String>);

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let group = self.pending.pop()?;
            if !group.is_empty() {
                self.compile(group);
            }
        }
        self.ready.pop_front()
    }
}
