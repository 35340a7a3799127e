//! What code owes beyond computing what its input does: waits, wait states, the memory model's sequences, resources.

use std::time::Duration;

use gcn_tv_checker::{Options, Remark, Report, Verdict, Version};
use gcn_tv_mir::Function;

/// The stage `final`: the verdict on the code that leaves the last machine pass, and the pass to blame if it is wrong.
pub(crate) fn by_finished_code(_code: &Function, _options: &Options) -> (Report, Option<&'static str>) {
    let reason = "waits, hazards, the memory model's sequences, resources and encoding are not checked yet";
    (Report::new(Verdict::Unsupported(Remark::new(reason, Version::After, 0)), Duration::ZERO), None)
}
