//! One run of one function, described for a person.

use std::fmt;

use gcn_tv_mir::Function;
use gcn_tv_semantics::concrete::{
    Accessed, Bits, Ending, Executable, Executed, FlawKind, Input, Machine, Observed, Run, Settings, Shown, Site,
    Stored, lanes_of,
};
use gcn_tv_semantics::lower::{Reading, lower};
use gcn_tv_semantics::program::Slot;
use serde::Serialize;

use crate::ir::generic;
use crate::mir_side::MirSide;
use crate::side::Side;
use crate::{Assumption, Remark, State, StateError, Version, observed};

/// The dwords of memory that a run may touch, however few steps it has.
const LEAST_KEPT: u64 = 1 << 20;

/// What a run showed. Values are hexadecimal, with `?` for a digit that the function leaves undefined.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Execution {
    /// Its events in order, the last of which is its end.
    pub events: Vec<Action>,
    /// Why it did not end, if it did not.
    pub stopped: Option<String>,
    /// Why hardware might have done something else.
    pub warning: Option<String>,
}

/// What one instruction did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its line, where it has one.
    pub line: Option<u32>,
    /// Its text.
    pub instruction: String,
    /// The active lanes: those that take part in an event, or in a trace EXEC after the instruction.
    pub exec: String,
    /// What it changed or showed.
    pub values: Vec<Entry>,
}

/// A register or a place in memory, with its value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The register or the place.
    pub name: String,
    /// The lanes that have the value, such as `0-3,8`, unless it belongs to the whole wave.
    pub lanes: Option<String>,
    /// The value.
    pub value: String,
}

/// Why a function cannot be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExecutionError {
    /// A construct has no meaning here.
    #[error("{0}")]
    Unsupported(Remark),
    /// The state does not suit the function.
    #[error(transparent)]
    State(#[from] StateError),
}

/// Runs `function` on one wave for about `step_limit` instructions at most, and shows each of them to `trace`.
pub fn execute(
    function: &Function,
    state: &State,
    step_limit: u64,
    trace: Option<&mut dyn FnMut(Action)>,
) -> Result<Execution, ExecutionError> {
    if generic::is_generic(function) {
        let [runnable, _] = generic::Runnable::both(function, function).map_err(ExecutionError::Unsupported)?;
        let program = runnable.program(Reading::Strict).map_err(ExecutionError::Unsupported)?;
        return Ok(run(MirSide::new(&runnable.function).with(&program), state.input_for(function)?, step_limit, trace));
    }
    let [results, _] = observed::results(function, function);
    let program =
        lower(function, &results).map_err(|fault| ExecutionError::Unsupported(Remark::of(fault, Version::Before)))?;
    let source = MirSide::new(function);
    Ok(run(source.with(&program), state.input_for(function)?, step_limit, trace))
}

pub(crate) fn run(side: Side, mut input: Input, step_limit: u64, trace: Option<&mut dyn FnMut(Action)>) -> Execution {
    let mut settings = Settings::specification(step_limit);
    (settings.doubts_unmodelled, settings.stops_at_flaw) = (false, false);
    settings.most_kept = Some(step_limit.max(LEAST_KEPT));
    let mut machine = Machine::new(Executable::new(side.program));
    let run = match trace {
        None => machine.run(&mut input, settings),
        Some(trace) => machine.trace(&mut input, settings, &mut |step| {
            if side.source.operation(step.site).is_some() {
                side.traced(step).into_iter().for_each(&mut *trace);
            }
        }),
    };
    let stopped = match run.ending {
        Ending::Forever(block) => Some(format!("it loops for ever through {}", side.place((block, 0)))),
        Ending::OutOfSteps => Some(format!("it is still running after {step_limit} steps")),
        Ending::OutOfRoom => {
            Some(format!("it has touched over {} dwords; more --steps allow more", step_limit.max(LEAST_KEPT)))
        }
        Ending::Finished | Ending::Flawed => None,
    };
    let warning = run.flaw.map(|flaw| {
        let what = match flaw.kind {
            FlawKind::UnknownBranch => "a branch depends on undefined bits".into(),
            FlawKind::UnknownAddress => "the address of a store depends on undefined bits".into(),
            FlawKind::Broken(assumption) => format!("an assumption fails: {}", Assumption::from(assumption)),
        };
        format!("at {}, {what}", side.place(flaw.site))
    });
    Execution { events: (0..run.events.len()).map(|index| side.event(&run, index)).collect(), stopped, warning }
}

impl Side<'_> {
    fn place(self, site: Site) -> String {
        match self.line(site) {
            0 => format!("`{}`", self.text(site)),
            line => format!("line {line}"),
        }
    }

    fn action(self, site: Site, exec: Bits, values: Vec<Entry>) -> Action {
        let line = Some(self.line(site)).filter(|&line| line != 0);
        Action { line, instruction: self.text(site), exec: exec.hex(self.program.wave_size as u8), values }
    }

    fn operands(self, event: &Observed) -> Vec<Entry> {
        let operand = |(position, shown)| entries(&self.operand_name(event, position), shown, event.lanes.value);
        event.args.iter().enumerate().flat_map(operand).collect()
    }

    fn event(self, run: &Run, index: usize) -> Action {
        let event = &run.events[index];
        let mut stores: Vec<&Stored> = event.stores.iter().filter(|stored| !stored.in_frame).collect();
        stores.sort_by_key(|stored| stored.at);
        let mut values = self.operands(event);
        values.extend(stores.iter().map(|stored| Entry {
            name: stored.at.to_string(),
            lanes: None,
            value: stored.new.hex(32),
        }));
        if event.event.kind.announces() {
            values.extend(run.announced(index).map(access));
        }
        self.action(event.site, event.lanes, values)
    }

    /// Nothing for a step that only moves values between registers that the lowering added.
    fn traced(self, step: &Executed) -> Option<Action> {
        let named = step.writes.iter().filter_map(|written| Some((self.name(written.slot)?, written)));
        if !step.writes.is_empty() && named.clone().next().is_none() && step.events.is_empty() {
            return None;
        }
        let mut values = Vec::new();
        for (name, written) in named.filter(|(_, written)| !Slot::EXEC.contains(&written.slot)) {
            let changed = lanes_of(written.lanes).filter(|&lane| written.old.lane(lane) != written.new.lane(lane));
            match changed.fold(0, |lanes, lane| lanes | 1 << lane) {
                0 => {}
                lanes => values.extend(entries(&name, &written.new, lanes)),
            }
        }
        values.extend(step.accesses.iter().map(access));
        values.extend(step.events.iter().flat_map(|event| self.operands(event)));
        Some(self.action(step.site, step.exec, values))
    }
}

fn access(access: &Accessed) -> Entry {
    let name = format!("{} {}", if access.is_store { "store" } else { "load" }, access.at);
    Entry { name, lanes: access.lane.map(|lane| lane.to_string()), value: access.data.hex(8 * access.bytes) }
}

/// One entry for each value that `lanes` have.
fn entries(name: &str, shown: &Shown, lanes: u64) -> Vec<Entry> {
    let entry = |lanes, value| Entry { name: name.into(), lanes, value };
    if shown.is_shared() {
        return vec![entry(None, shown.lane(0).hex(shown.width))];
    }
    let mut groups: Vec<(String, Vec<usize>)> = Vec::new();
    for lane in lanes_of(lanes) {
        let value = shown.lane(lane).hex(shown.width);
        match groups.iter_mut().find(|(other, _)| *other == value) {
            Some((_, lanes)) => lanes.push(lane),
            None => groups.push((value, vec![lane])),
        }
    }
    let span = |lanes: &[usize]| match lanes {
        [first, .., last] => format!("{first}-{last}"),
        _ => lanes[0].to_string(),
    };
    let spans = |lanes: Vec<usize>| lanes.chunk_by(|a, b| a + 1 == *b).map(span).collect::<Vec<_>>().join(",");
    groups.into_iter().map(|(value, lanes)| entry(Some(spans(lanes)), value)).collect()
}

/// The instruction beside its line, and below it each name with up to four values to a line.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| line.to_string()).unwrap_or_default();
        write!(f, "{line:>5} | {}\n          exec = {}", self.instruction, self.exec)?;
        for row in self.values.chunk_by(|a, b| a.name == b.name).flat_map(|entries| entries.chunks(4)) {
            write!(f, "\n          {} =", row[0].name)?;
            for Entry { lanes, value, .. } in row {
                write!(f, " {value}")?;
                lanes.iter().try_for_each(|lanes| write!(f, " [{lanes}]"))?;
            }
        }
        Ok(())
    }
}
