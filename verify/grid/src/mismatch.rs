//! Says how a kernel differs from its reference, and which instruction is to blame.

use gcn_tv_semantics::concrete::{Location, Memory as Space, Site};

use crate::blame::{Deed, Suspect, Tracker, Watcher};
use crate::dispatch::Plan;
use crate::familiar::Familiar;
use crate::rounding::Difference;
use crate::words::who;
use crate::{Dispatched, Launch, Replay, Trial};

/// A launch on which the kernels differ.
#[derive(Debug)]
pub struct Mismatch {
    /// The element, or the ending.
    pub what: String,
    /// What the reference makes of it.
    pub expected: String,
    /// What the tested kernel does.
    pub actual: String,
    /// The work-item that wrote it.
    pub lane: Option<u8>,
    /// The launch, in words.
    pub inputs: Vec<String>,
    /// The instruction of the tested kernel at which it shows first, if one does.
    pub site: Option<Site>,
    /// What that instruction does wrong.
    pub cause: String,
    /// The bytes of the element.
    pub size: usize,
    /// The launch.
    pub replay: Replay,
}

impl Trial<'_> {
    pub(crate) fn name(&self, dispatched: &Dispatched, address: u64, size: usize) -> String {
        match dispatched.buffer_at(address) {
            Some((index, offset)) if size == 1 => format!("byte {offset} of {}", self.reference.parameters[index].0),
            Some((index, offset)) => format!(
                "element {} of {} (of {size} bytes each)",
                offset / size as i64,
                self.reference.parameters[index].0
            ),
            None => format!("global[{address:#x}]"),
        }
    }

    /// Runs a workgroup again on both sides, to see where the `wrong` element or a wrong address begins, and how.
    pub(crate) fn blame(
        &self,
        launch: &Launch,
        group: [u32; 3],
        wrong: Option<u64>,
        plans: [Plan; 2],
        [expected, actual]: [&Dispatched; 2],
    ) -> Option<(Site, String)> {
        let watch = |side: usize, watcher| {
            self.kernels[side]
                .dispatch_some(launch, [group].into_iter(), plans[side], Some(watcher))
                .ok()?
                .memory
                .watcher
        };
        let Watcher::Learning(familiar, _) = watch(0, Watcher::Learning(Familiar::new(expected.steps), 0))? else {
            return None;
        };
        let compares_lds = self.reference.translation.lds_variables.len() == 1;
        let tracker = Tracker::new(familiar, &self.code.function, self.program, compares_lds);
        let Watcher::Tracking(tracker) = watch(1, Watcher::Tracking(tracker.into()))? else { return None };
        let Suspect { site, wave, lane, deed } =
            tracker.blame(wrong.map(|address| Location { memory: Space::Global, address }))?;
        let deed = match deed {
            Deed::Computes(value) => format!("computes {value:#010x}, which it does not in the input"),
            Deed::Loads(value) => format!("loads {value:#010x}, which it does not in the input"),
            Deed::Accesses(at) if at.memory == Space::Global => {
                format!("accesses {}, in a way that the input does not", self.name(actual, at.address, 1))
            }
            Deed::Accesses(at) => format!("accesses {at}, in a way that the input does not"),
            Deed::Stores => "stores the wrong value".into(),
        };
        Some((site, format!("{} {deed}", who(group, wave, lane))))
    }

    pub(crate) fn mismatch(
        &self,
        first: &Difference,
        count: usize,
        [expected, actual]: [&Dispatched; 2],
        blamed: Option<(Site, String)>,
        inputs: Vec<String>,
        replay: Replay,
    ) -> Mismatch {
        let show = |side: usize, bits: u64| {
            let digits = format!("{bits:#0width$x}", width = 2 + 2 * first.size);
            match first.writers[side] {
                Some(writer) => format!("{digits}, written by {}", writer.describe(&self.places(side))),
                None => format!("{digits}, as it was"),
            }
        };
        let more = if count > 1 { format!(", and {} more", count - 1) } else { String::new() };
        let (site, cause) = match (actual.memory.first_load_beyond(&expected.memory), blamed) {
            (_, Some((site, cause))) => (Some(site), cause),
            (Some((address, load)), None) => {
                let (who, what) = (who(load.group, load.by.member.wave, load.by.lane), self.name(actual, address, 1));
                (Some(load.by.site), format!("{who} loads {what}, which the input does not"))
            }
            (None, None) => match first.writers[0]
                .and_then(|it| actual.memory.counterpart(&expected.memory, it.by.site))
            {
                Some(store) => (Some(store.by.site), "this stores other such elements, and leaves this one out".into()),
                None => (None, "no instruction stores it".into()),
            },
        };
        Mismatch {
            what: self.name(expected, first.address, first.size) + &more,
            expected: show(0, first.expected),
            actual: show(1, first.actual),
            lane: first.writers.iter().rev().flatten().next().and_then(|writer| writer.by.lane),
            inputs,
            site,
            cause,
            size: first.size,
            replay,
        }
    }
}
