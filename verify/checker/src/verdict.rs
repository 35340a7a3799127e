//! What a check found, with its evidence or the limit that it hit.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use gcn_tv_semantics::lower::Unsupported;
use gcn_tv_semantics::program;
use serde::{Deserialize, Serialize, Serializer};

use crate::Counterexample;

/// The outcome of one check. It serializes as the fields of a line of `--json`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What was found.
    pub verdict: Verdict,
    /// How long that took.
    pub elapsed: Duration,
}

/// Whether the output of a pass refines its input.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The pass changed nothing.
    Identical,
    /// The output refines the input, for all inputs, exec masks and trip counts.
    Proved {
        /// What the proof rests on.
        assumptions: BTreeSet<Assumption>,
        /// The input shows nothing, so that the proof says little.
        nothing_observed: bool,
    },
    /// The two differ on a concrete input.
    Refuted(Box<Counterexample>),
    /// The output breaks rules that the input keeps. There is at least one remark.
    Illegal(Vec<Remark>),
    /// The pass crashed or hung, with this message. Only the caller that ran the pass can say so.
    Crashed(String),
    /// No difference was found, and no proof.
    Unproved {
        /// What stopped the proof. Indented lines may follow, with the instructions at fault and what to try.
        reason: String,
        /// The random runs that were tried.
        runs: Runs,
    },
    /// A construct has no meaning here.
    Unsupported(Remark),
}

/// A count of random runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Runs {
    /// The inputs that were tried.
    pub tried: u32,
    /// Those on which both functions ran to the end and were compared.
    pub compared: u32,
    /// The blocks of the input that its entry leads to, or 0 if they are not counted.
    pub blocks: u32,
    /// Those that some compared run went through.
    pub blocks_reached: u32,
}

/// One of the two functions of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    /// The input of the pass.
    Before,
    /// Its output.
    After,
}

/// Something said of a place in one of the two functions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remark {
    /// What is said.
    pub message: String,
    /// The function that it is said of.
    pub side: Version,
    /// The line of that function's file, where one is known.
    pub line: Option<u32>,
}

/// Something that a proof takes for granted, and that a counterexample satisfies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Assumption {
    /// Lanes and waves don't race between synchronization points.
    NoRaces,
    /// The alias facts in the input's memory operands and IR hold.
    AliasFacts,
    /// `nuw`, `nsw`, `exact` and `disjoint` hold in the input.
    IntegerFlags,
    /// A value copied from a vector to a scalar register is the same in all active lanes.
    UniformCopy,
    /// Matrix instructions run with all lanes active.
    FullWave,
    /// Buffer descriptors ask for no swizzling, unless the instruction says so.
    LinearBuffer,
    /// No typed access straddles the end of its buffer.
    WholeElement,
    /// `nnan`, `ninf` and `nsz` hold in the input.
    FloatFlags,
    /// The input's loads give values within their `!range`.
    ValueRanges,
    /// Nothing relies on two reads of an undefined value being equal.
    UndefinedReads,
    /// Nothing relies on the sign or the payload of a NaN that arithmetic produces.
    NanBits,
    /// Waits, wait states and the memory model's sequences are right, which the stage `final` checks.
    FinalStage,
    /// Each branch is within its range, and the offset of a long one, which MIR does not show, leads to its successor.
    LongBranches,
    /// The scratch descriptor that a shader's prologue builds is the one that its driver means.
    ShaderDescriptor,
    /// The IR has no undefined behaviour.
    Defined,
    /// LLVM's sequences for division, square roots, conversions and transcendental functions compute those.
    Expansions,
    /// The sum of a buffer's vector offset and its immediate one wraps at 32 bits.
    BufferOffsetsWrap,
    /// The output's memory operands are true of the IR in its own file, which is not the input.
    OwnIr,
    /// On gfx1250, a flat access reaches no other lane's scratch, and its offset does not take it to another memory.
    OwnScratch,
    /// Where llc prints the metadata of a memory operand by its address alone, the output's says what the input's does.
    UnprintedMetadata,
}

impl Report {
    /// The report of a verdict that took `elapsed` to reach.
    pub fn new(verdict: Verdict, elapsed: Duration) -> Self {
        Self { verdict, elapsed }
    }
}

impl Verdict {
    /// The verdict's one word.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Identical => "identical",
            Self::Proved { .. } => "proved",
            Self::Refuted(_) => "refuted",
            Self::Illegal(_) => "illegal",
            Self::Crashed(_) => "crashed",
            Self::Unproved { .. } => "unproved",
            Self::Unsupported(_) => "unsupported",
        }
    }

    /// Whether the pass is shown to be right here.
    pub fn is_right(&self) -> bool {
        matches!(self, Self::Identical | Self::Proved { .. })
    }

    /// Whether the pass is shown to be wrong here.
    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Refuted(_) | Self::Illegal(_) | Self::Crashed(_))
    }

    /// The input on which the functions differ, if one was found.
    pub fn counterexample(&self) -> Option<&Counterexample> {
        match self {
            Self::Refuted(counterexample) => Some(counterexample),
            _ => None,
        }
    }

    /// Why the verdict is what it is, unless a proof or a counterexample says that.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Identical | Self::Proved { .. } | Self::Refuted(_) => None,
            Self::Illegal(faults) => Some(faults.iter().map(Remark::to_string).collect::<Vec<_>>().join("; ")),
            Self::Crashed(reason) | Self::Unproved { reason, .. } => Some(reason.clone()),
            Self::Unsupported(construct) => Some(construct.to_string()),
        }
    }
}

impl Remark {
    /// A remark on `line`, which is 0 where none is known.
    pub fn new(message: impl Into<String>, side: Version, line: u32) -> Self {
        Self { message: message.into(), side, line: (line != 0).then_some(line) }
    }

    pub(crate) fn of(unsupported: Unsupported, side: Version) -> Self {
        Self::new(unsupported.construct, side, unsupported.line)
    }
}

impl From<program::Assumption> for Assumption {
    fn from(assumption: program::Assumption) -> Self {
        match assumption {
            program::Assumption::IntegerFlags => Self::IntegerFlags,
            program::Assumption::FloatFlags => Self::FloatFlags,
            program::Assumption::ValueRanges => Self::ValueRanges,
            program::Assumption::UniformCopy => Self::UniformCopy,
            program::Assumption::FullWave => Self::FullWave,
            program::Assumption::LinearBuffer => Self::LinearBuffer,
            program::Assumption::WholeElement => Self::WholeElement,
            program::Assumption::Defined => Self::Defined,
            program::Assumption::Expansions => Self::Expansions,
            program::Assumption::OwnScratch => Self::OwnScratch,
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRaces => "no races between synchronization points",
            Self::AliasFacts => "the input's alias facts",
            Self::IntegerFlags => "the input's nuw, nsw, exact and disjoint flags",
            Self::FloatFlags => "the input's nnan, ninf and nsz flags",
            Self::ValueRanges => "the ranges of the input's loads",
            Self::UndefinedReads => "no reliance on equal reads of an undefined value",
            Self::NanBits => "no reliance on the sign or payload of a computed NaN",
            Self::FinalStage => "the waits, wait states and cache controls that stage final checks",
            Self::ShaderDescriptor => "the scratch descriptor that the prologue builds",
            Self::Defined => "no undefined behaviour in the IR",
            Self::Expansions => "LLVM's sequences for division and other functions",
            Self::BufferOffsetsWrap => "buffer offsets that wrap as llc takes them to",
            Self::OwnIr => "memory operands that are true of the output's own IR",
            Self::OwnScratch => "flat accesses that keep to one memory, and to their lane's own scratch",
            Self::UnprintedMetadata => "no change to metadata that llc does not print",
            Self::LongBranches => "branches that reach their targets",
            Self::UniformCopy => "uniform values in VGPR-to-SGPR copies",
            Self::FullWave => "a full wave at matrix instructions",
            Self::LinearBuffer => "buffer descriptors without swizzling",
            Self::WholeElement => "no typed access across the end of its buffer",
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Before => "input",
            Self::After => "output",
        })
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{} (line {line} of the {})", self.message, self.side),
            None => write!(f, "{} (in the {})", self.message, self.side),
        }
    }
}

/// The first line starts with the verdict's word. Evidence follows on indented lines, with no final newline.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Identical => Ok(()),
            Self::Proved { assumptions, nothing_observed } => {
                if *nothing_observed {
                    f.write_str(", with nothing observed")?;
                }
                for (index, assumption) in assumptions.iter().enumerate() {
                    write!(f, "{} {assumption}", if index == 0 { ", assuming" } else { ";" })?;
                }
                Ok(())
            }
            Self::Refuted(counterexample) => write!(f, ": {counterexample}"),
            Self::Illegal(faults) if faults.len() > 1 => faults.iter().try_for_each(|fault| write!(f, "\n  {fault}")),
            Self::Unproved { reason, runs } if runs.compared > 0 => {
                write!(f, ": {reason}\n  no difference in {} random runs, of {} tried", runs.compared, runs.tried)
            }
            _ => write!(f, ": {}", self.reason().unwrap_or_default()),
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            verdict: &'static str,
            seconds: f64,
            assumptions: Vec<Assumption>,
            #[serde(skip_serializing_if = "Option::is_none")]
            nothing_observed: Option<bool>,
            #[serde(skip_serializing_if = "Option::is_none")]
            counterexample: Option<&'a Counterexample>,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            runs: Option<Runs>,
        }

        let mut fields = Fields {
            verdict: self.verdict.name(),
            seconds: self.elapsed.as_secs_f64(),
            assumptions: Vec::new(),
            nothing_observed: None,
            counterexample: self.verdict.counterexample(),
            reason: self.verdict.reason(),
            runs: None,
        };
        match &self.verdict {
            Verdict::Proved { assumptions, nothing_observed } => {
                fields.assumptions.extend(assumptions);
                fields.nothing_observed = Some(*nothing_observed);
            }
            Verdict::Unproved { runs, .. } => fields.runs = Some(*runs),
            _ => {}
        }
        fields.serialize(serializer)
    }
}
