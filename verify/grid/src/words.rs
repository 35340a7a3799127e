//! Says what happened in a dispatch.

use gcn_tv_semantics::concrete::{Flaw, FlawKind, Location, Memory, Site, Stop};
use gcn_tv_semantics::program::Assumption;

use crate::{Access, Dispatched, Fault, Halt};

/// Names an instruction of a program, with its line or its address.
pub type Places<'a> = dyn Fn(Site) -> String + 'a;

pub(crate) fn who(group: [u32; 3], wave: u8, lane: Option<u8>) -> String {
    let [x, y, z] = group;
    format!("workgroup {x},{y},{z}, wave {wave}{}", lane.map(|lane| format!(", lane {lane}")).unwrap_or_default())
}

impl Access {
    pub(crate) fn describe(self, places: &Places) -> String {
        format!("{}, at {}", who(self.group, self.by.member.wave, self.by.lane), places(self.by.site))
    }
}

impl Dispatched {
    fn name(&self, at: Location) -> String {
        match self.buffer_at(at.address).filter(|_| at.memory == Memory::Global) {
            Some((argument, offset)) => format!("byte {offset} of argument {}", argument + 1),
            None => at.to_string(),
        }
    }

    fn describe(&self, Fault { at, is_store, access }: Fault, places: &Places) -> String {
        let verb = if is_store { "written" } else { "read" };
        format!("{} does not exist, and is {verb} by {}", self.name(at), access.describe(places))
    }

    /// Why it did not end, if it did not.
    pub fn why_halted(&self, places: &Places) -> Option<String> {
        let Halt { stop, group, wave, site } = self.halt?;
        let what = match stop {
            Stop::Failed => {
                return self.memory.fault.map(|it| self.describe(it, places)).or(self.warnings(places).pop());
            }
            Stop::OutOfSteps => "the workgroup has used up its steps",
            Stop::Deadlock => "it waits at a barrier that another wave never reaches",
            Stop::Trapped => "it traps",
            Stop::Unmodelled => "what it does is not modelled",
            Stop::Flawed(Flaw { kind, .. }) => match kind {
                FlawKind::UnknownBranch => "a branch depends on a value that is not known",
                FlawKind::UnknownAddress => "the address of a store depends on a value that is not known",
                FlawKind::Broken(Assumption::FullWave) => "a matrix instruction runs with inactive lanes",
                FlawKind::Broken(_) => "it does what the model takes never to happen",
            },
        };
        Some(format!("{}, at {}: {what}", who(group, wave, None), places(site)))
    }

    /// Why the hardware might give other results.
    pub fn warnings(&self, places: &Places) -> Vec<String> {
        let race = self.memory.race.map(|race| {
            let [first, second] = race.accesses.map(|access| access.describe(places));
            format!("no barrier orders two accesses to {}:\n  {first}\n  {second}", self.name(race.at))
        });
        self.memory.beyond_lds.map(|fault| self.describe(fault, places)).into_iter().chain(race).collect()
    }
}
