//! Passes in a row. They share one [`Editor`], and so its def-use chains and its analyses.

use gcn_tv_mir::Function;

use crate::editor::Editor;
use crate::{Error, Pass, Stats};

/// Runs `passes` on `function` in order, and adds what each rule did to `stats`. It is faster than a [`Pass::run`] of each.
///
/// # Errors
/// If a pass meets a form that it does not take. The function is then as the passes before that one left it.
pub fn run_passes(passes: &[Pass], function: &mut Function, stats: &mut Stats) -> Result<(), Error> {
    run(passes, function, stats, |_| {})
}

/// As [`run_passes`], and gives `after_each` a copy of the function as each pass leaves it.
#[doc(hidden)]
pub fn trace_passes(
    passes: &[Pass],
    function: &mut Function,
    stats: &mut Stats,
    mut after_each: impl FnMut(Function),
) -> Result<(), Error> {
    run(passes, function, stats, |editor| after_each(editor.snapshot()))
}

fn run(
    passes: &[Pass],
    function: &mut Function,
    stats: &mut Stats,
    mut after_each: impl FnMut(&Editor),
) -> Result<(), Error> {
    let mut editor = Editor::new(function);
    let outcome = passes.iter().try_for_each(|pass| pass.run_in(&mut editor, stats).map(|()| after_each(&editor)));
    editor.finish();
    outcome
}
