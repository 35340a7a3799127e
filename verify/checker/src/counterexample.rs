//! An input on which two functions differ, as it is shown to a person.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Remark;

/// An input on which two functions differ. Values are hexadecimal, with `?` for a digit that is not defined.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// What differs, such as `global memory at 0x100`.
    pub what: String,
    /// What the input of the pass gives.
    pub expected: String,
    /// What its output gives.
    pub actual: String,
    /// EXEC on entry.
    pub exec: String,
    /// The lane that shows the difference, unless the whole wave does.
    pub lane: Option<u32>,
    /// All lanes that differ there.
    #[serde(default)]
    pub wrong_lanes: Vec<u32>,
    /// The inputs that matter, each as `place = value`. All others are 0.
    pub inputs: Vec<String>,
    /// The first instruction that differs: its text is the message.
    pub first_difference: Remark,
    /// Which value that instruction loses and how, if it is a matter of registers and spills.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The text of a state file on which `gcn-tv run` shows the difference.
    pub state: String,
    /// For a launch of whole workgroups that was kept, the command that runs it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
}

impl Counterexample {
    /// One that a launch of whole workgroups has found. It has no mask on entry, and no state file.
    #[doc(hidden)]
    pub fn of_launch(
        what: String,
        [expected, actual]: [String; 2],
        inputs: Vec<String>,
        first_difference: Remark,
    ) -> Self {
        let (exec, lane, wrong_lanes, cause, state, replay) = Default::default();
        Self { what, expected, actual, exec, lane, wrong_lanes, inputs, first_difference, cause, state, replay }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  expected  {}\n  actual    {}", self.what, self.expected, self.actual)?;
        if !self.exec.is_empty() {
            write!(f, "\n  exec      {}", self.exec)?;
        }
        if let Some(lane) = self.lane {
            write!(f, "\n  lane      {lane}")?;
        }
        for (index, input) in self.inputs.iter().enumerate() {
            write!(f, "\n  {:10}{input}", if index == 0 { "inputs" } else { "" })?;
        }
        if let Some(cause) = &self.cause {
            write!(f, "\n  cause     {cause}")?;
        }
        if let Some(replay) = &self.replay {
            write!(f, "\n  replay    {replay}")?;
        }
        let Remark { message, side, line } = &self.first_difference;
        write!(f, "\n  first differs in the {side}, at\n")?;
        match line {
            Some(line) => write!(f, "  {line:>7} | {message}"),
            None => write!(f, "          | {message}"),
        }
    }
}
